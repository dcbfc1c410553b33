"""The digest of a question or a result, in the steps of docs/receipts.md."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from urllib.parse import quote, urlsplit

from ._json import Json, canonical_json
from ._jws import sha256
from ._parts import COMPLETED, FAILED, INPUT_REQUIRED, read_part

Parts = Iterable[Mapping[str, Json]]


def reply_digest(artifacts: Iterable[Parts]) -> str:
    """Takes the parts of each artifact. The closing message counts as the last one."""
    return sha256("".join(sha256(canonical_json(piece)) for parts in artifacts for piece in _pieces(parts)))


def state_of_result(result: Mapping[str, Json]) -> str:
    if "inputRequests" in result:
        return INPUT_REQUIRED
    return FAILED if result.get("isError") is True else COMPLETED


def artifacts_of_result(result: Mapping[str, Json]) -> list[Parts]:
    """Takes an MCP tool's result or its `input_required`, as JSON."""
    if "inputRequests" in result:
        return [_parts_of_request(request.get("params", {})) for request in result["inputRequests"].values()]
    if "structured_content" in result or "input_requests" in result:
        raise TypeError("A result is signed as it is sent. Use model_dump(mode='json', by_alias=True).")
    parts = [_part_of_block(block) for block in result.get("content", [])]
    if result.get("structuredContent") not in (None, "", [], {}):
        parts.append({"data": result["structuredContent"]})
    return [parts]


def _pieces(given: Parts) -> Iterator[Json]:
    parts: list[Mapping[str, Json]] = [part for part in map(read_part, given) if part.get("text") != ""]
    for is_text, run in groupby(parts, lambda part: "text" in part):
        if is_text:
            yield {"text": "".join(part["text"] for part in run)}
        else:
            yield from map(_piece, run)


def _piece(part: Mapping[str, Json]) -> Json:
    if "data" in part:
        return {"data": part["data"]}
    content = "raw" if "raw" in part else "url"
    return {content: part[content], **{name: part[name] for name in ("filename", "mediaType") if part.get(name)}}


def _parts_of_request(params: Mapping[str, Json]) -> Parts:
    message = params.get("message")
    rest = {name: value for name, value in params.items() if name not in ("message", "_meta")}
    return [{"text": message if isinstance(message, str) else ""}, {"data": rest}]


def _part_of_block(block: Mapping[str, Json]) -> dict[str, Json]:
    match block:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return {"text": text}
        case {"type": "image" | "audio", "data": str(raw)}:
            return {"raw": raw, "mediaType": block.get("mimeType") or ""}
        case {"type": "resource_link", "uri": str(url)}:
            return {"url": url, "filename": block.get("name") or "", "mediaType": block.get("mimeType") or ""}
        case {"type": "resource", "resource": {"blob": str(raw), "uri": str(uri), **rest}}:
            return {"raw": raw, "filename": _filename_in(uri), "mediaType": rest.get("mimeType") or ""}
    return {"data": block}


def _filename_in(uri: str) -> str:
    """The last segment of the path, escaped as the gateway's WHATWG parser does."""
    url = urlsplit(uri)
    kept = "!$%&'()*+,:;=@[\\]^|" + ("" if url.path.startswith("/") else ' "<>`{}')
    return quote(url.path.rpartition("/")[2], safe=kept) if url.scheme else ""
