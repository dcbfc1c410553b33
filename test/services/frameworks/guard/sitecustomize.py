"""What loopback-only.js is to Node. Python loads it from PYTHONPATH as it starts."""

import os
import sys

ALLOWED = ("127.0.0.1", "localhost", b"127.0.0.1", b"localhost")


def guard(event, args):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        target = args[1]
    elif event in ("socket.getaddrinfo", "socket.getnameinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        target = args[0]
    else:
        return
    host = target[0] if isinstance(target, tuple) else target
    if host is not None and host not in ALLOWED:
        os.write(2, f"The loopback guard refused {event}: {host}\n".encode())
        os._exit(70)


sys.addaudithook(guard)
# uvloop connects without audit events. Programs that can't import it use the standard loop.
sys.modules["uvloop"] = None
