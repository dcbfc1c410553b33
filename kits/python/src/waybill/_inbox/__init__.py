"""The worker of an inbox."""
