"""What probe.js is to Node. Python loads it from PYTHONPATH as it starts, and it answers process.js in the same way."""

import json
import os
import re
import resource
import signal
import socket
import sys
import threading
import time
from pathlib import Path


def peak_bytes() -> int:
    """Linux carries `ru_maxrss` over from the parent across `exec`, so there it would show the benchmark's own size."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = re.search(r"^VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    if not peak:
        raise RuntimeError("This kernel gives no VmHWM in /proc/self/status, so peak memory can't be read.")
    return int(peak[1]) * 1024


def answer(channel: socket.socket) -> None:
    """Node's IPC channel carries lines of JSON. A contender in Python is only ever asked for its usage."""
    try:
        for _question in channel.makefile():
            usage = {"cpuMicros": time.process_time_ns() // 1000, "peakBytes": peak_bytes()}
            channel.sendall(f"{json.dumps({'answer': usage})}\n".encode())
    finally:
        # However the benchmark ends, it leaves no server behind.
        os.killpg(os.getpid(), signal.SIGKILL)


# The channel is taken out of the environment, so that no child takes it for its own.
if descriptor := os.environ.pop("NODE_CHANNEL_FD", None):
    os.set_inheritable(int(descriptor), False)
    threading.Thread(target=answer, args=[socket.socket(fileno=int(descriptor))], daemon=True).start()
