import base64
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm
from waybill import to_json


class Issuer:
    """A stand-in for a gateway's signer, with a key that is made for one test."""

    def __init__(self):
        self._key = Ed25519PrivateKey.generate()
        self.kid = base64.b16encode(uuid.uuid4().bytes).decode()
        self.private = {**OKPAlgorithm.to_jwk(self._key, as_dict=True), "kid": self.kid}
        self.jwks = {"keys": [{name: value for name, value in self.private.items() if name != "d"}]}

    def handle(self, parts, *, skill=None, context=None, **claims):
        now = int(time.time())
        payload = {"parts": parts, **({"skill": skill} if skill else {}), **({"context": context} if context else {})}
        names = {"iss": "gateway", "sub": "ann", "to": "me", "aud": "me", "task": "t", "contextId": "c"}
        chain = {"path": [], "parents": [], "budget": {"hops": 1, "deadline": now + 600}}
        body = {"v": 1, "jti": str(uuid.uuid4()), "iat": now, "exp": now + 600, **names, **chain, "payload": payload}
        headers = {"typ": "waybill+jwt", "kid": self.kid}
        return jwt.PyJWS().encode(to_json({**body, **claims}).encode(), self._key, "EdDSA", headers)


@pytest.fixture
def issuer():
    return Issuer()


@pytest.fixture
def stranger():
    return Issuer()


@pytest.fixture
def site():
    """Serves `body` with `status` on loopback, and counts its `requests`. `answer(path, body)` takes posts."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.body if isinstance(server.body, bytes) else json.dumps(server.body).encode())

        def do_POST(self):
            status, body = server.answer(self.path, json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.body = 0, 200, b""
    server.url = f"http://127.0.0.1:{server.server_port}/{uuid.uuid4()}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
