"""Errors with the gateway's stable codes, which docs/errors.md lists."""

import logging

log = logging.getLogger("waybill")


class WaybillError(Exception):
    """Programs branch on `code`. The message is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class HandleError(WaybillError):
    """A handle must not be acted on. The `code` begins with `HANDLE_`."""


class ReceiptError(WaybillError):
    """A receipt proves nothing. The `code` is `RECEIPT_INVALID`, and `reason` names the check that failed."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__("RECEIPT_INVALID", message)
        self.args = (reason, message)
        self.reason = reason
