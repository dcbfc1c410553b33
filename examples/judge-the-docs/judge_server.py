"""An MCP server that judges a model's draft with Guardrails AI. Any other validator can join its guard."""

import re
from collections.abc import Mapping

from guardrails import Guard, OnFailAction, settings  # type: ignore[import-untyped]
from guardrails.validators import (  # type: ignore[import-untyped]
    FailResult,
    PassResult,
    ValidationResult,
    Validator,
    register_validator,
)
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")

# Guardrails reports each validation to its makers, unless this is off before the first validator is made.
settings.rc.enable_metrics = False


@register_validator(name="numbers-are-sourced", data_type="string")
class NumbersAreSourced(Validator):  # type: ignore[misc]
    def _validate(self, value: str, metadata: Mapping[str, str]) -> ValidationResult:
        invented = set(NUMBER.findall(value)) - set(NUMBER.findall(metadata["sources"]))
        if invented:
            return FailResult(error_message=f"The documents don't have {' or '.join(sorted(invented))}.")
        return PassResult()


guard = Guard().use(NumbersAreSourced(on_fail=OnFailAction.NOOP))
guard.configure(allow_metrics_collection=False)
server = MCPServer("judge", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def check(draft: str, request: str) -> dict[str, bool | str]:
    """Passes a draft whose numbers are all in the request, which has the question and the documents."""
    outcome = guard.validate(draft, metadata={"sources": request})
    reasons = [summary.failure_reason or "" for summary in outcome.validation_summaries or []]
    return {"pass": outcome.validation_passed, "reason": " ".join(reasons)}


server.run()
