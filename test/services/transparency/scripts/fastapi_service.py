"""A service on FastAPI, which refuses whatever its own document doesn't allow."""

import hashlib
import sys
from typing import Annotated

from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, Response, UploadFile
from fastapi.security import APIKeyHeader
from pydantic import BaseModel
from serving import serve


def signed_in(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
    if key != sys.argv[1]:
        raise HTTPException(401, "Wrong key.")


class Item(BaseModel):
    id: int
    note: str | None = None
    parts: list["Item"] = []


app = FastAPI(title="Shop", dependencies=[Depends(signed_in)])


@app.get("/items/{name}", operation_id="find")
def find(
    name: str,
    tag: Annotated[list[str], Query()] = [],  # noqa: B006 (FastAPI copies the default.)
    limit: int | None = None,
    x_region: Annotated[str | None, Header()] = None,
    theme: Annotated[str | None, Cookie()] = None,
):
    return {"name": name, "tag": tag, "limit": limit, "region": x_region, "theme": theme}


@app.put("/items", operation_id="save")
def save(item: Item):
    return item


@app.post("/notes", operation_id="note")
def note(text: Annotated[str, Form()], to: Annotated[list[str], Form()]):
    return {"text": text, "to": to}


@app.post("/files", operation_id="upload")
async def upload(file: UploadFile, title: Annotated[str, Form()]):
    return {"title": title, "name": file.filename, "sha256": hashlib.sha256(await file.read()).hexdigest()}


@app.get("/logo", operation_id="logo")
def logo():
    return Response(bytes(range(256)), media_type="image/png")


serve(lambda _: app)
