"""Verifies the TypeScript kit's receipts in cases.json, and prints its own for the same replies."""

import asyncio
import json
from pathlib import Path

from waybill import ReceiptError, from_json, sign_receipt, to_json, verify_receipt


async def countersign(handle, jwks, key, text, receipt):
    reply = from_json(text)
    try:
        await verify_receipt(receipt, handle=handle, jwks=jwks, **reply)
    except ReceiptError as error:
        return {"error": f"{error} {text}"}
    return {"receipt": sign_receipt(handle, key=key, **reply), "sent": to_json(reply)}


print(json.dumps([asyncio.run(countersign(**case)) for case in json.loads(Path("cases.json").read_bytes())]))
