"""Runs a command on a pseudo-terminal: our standard input is its keyboard, and our standard output its screen."""

import os
import pty
import sys

sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))
