"""An MCP server that finds the paragraphs of some Markdown files that are nearest in meaning to a query."""

import re
import sys
from functools import cache
from pathlib import Path

import faiss
import numpy
import onnxruntime  # type: ignore[import-untyped]
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from numpy.typing import NDArray
from pydantic import BaseModel
from tokenizers import Tokenizer

MAX_TOKENS = 256
MAX_DOCUMENTS = 12
MIN_PASSAGE_LENGTH = 60

folder, *pages = map(Path, sys.argv[1:])

onnxruntime.disable_telemetry_events()
model = onnxruntime.InferenceSession(folder / "onnx" / "model.onnx")
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(MAX_TOKENS)

passages = [
    (f"{page.name}#{number}", text)
    for page in pages
    for number, text in enumerate(re.split(r"\n\s*\n|\n(?=- |\| |\d+\. )", page.read_text("utf-8")))
    if len(text) >= MIN_PASSAGE_LENGTH
]


class Document(BaseModel):
    id: str
    text: str
    score: float


class Found(BaseModel):
    documents: list[Document]


def embed(text: str) -> NDArray[numpy.float32]:
    """The mean of the tokens' vectors, as one row of unit length, so that an inner product is a cosine."""
    ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
    inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
    row: NDArray[numpy.float32] = model.run(None, inputs)[0].mean(axis=1)
    faiss.normalize_L2(row)
    return row


@cache
def index() -> faiss.IndexFlatIP:
    """It is built at the first query, so that the server can list its tool at once."""
    vectors = numpy.vstack([embed(text) for _, text in passages])
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    return flat


server = MCPServer("search", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def query(query: str) -> Found:
    """Finds passages of the manual."""
    [scores], [rows] = index().search(embed(query), min(MAX_DOCUMENTS, len(passages)))
    hits = zip((passages[row] for row in rows), scores, strict=True)
    return Found(documents=[Document(id=name, text=text, score=score) for (name, text), score in hits])


server.run()
