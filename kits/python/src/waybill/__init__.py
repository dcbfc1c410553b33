"""The kit for agents behind a Waybill gateway. The guards are in `waybill.a2a` and `waybill.fastmcp`."""

from ._delegate import Outcome, delegate
from ._errors import HandleError, ReceiptError, WaybillError
from ._guard import current_handoff
from ._handle import Claims, verify_handle
from ._inbox.job import Job, Question, Reply
from ._inbox.work import work
from ._json import ExactNumber, from_json, to_json
from ._parts import Part
from ._payload import Handoff, Payload, resolve
from ._receipt import sign_receipt, verify_receipt

__all__ = [
    "Claims",
    "ExactNumber",
    "HandleError",
    "Handoff",
    "Job",
    "Outcome",
    "Part",
    "Payload",
    "Question",
    "ReceiptError",
    "Reply",
    "WaybillError",
    "current_handoff",
    "delegate",
    "from_json",
    "resolve",
    "sign_receipt",
    "to_json",
    "verify_handle",
    "verify_receipt",
    "work",
]
