"""What probe.js is to Node. Python loads it from PYTHONPATH as it starts, and it answers process.js in the same way.

It counts this process with all its threads and its `multiprocessing` workers, and no other child.
"""

import json
import multiprocessing
import os
import re
import resource
import signal
import socket
import sys
import threading
import time
from pathlib import Path


def size_in(path: str, field: str) -> int:
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(path).read_text(), re.MULTILINE)
    if not found:
        raise RuntimeError(f"This kernel gives no {field} in {path}, so peak memory can't be read.")
    return int(found[1]) * 1024


def cpu_seconds_of(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def usage() -> dict[str, float]:
    cpu_seconds = time.process_time()
    if sys.platform == "linux":
        workers = [worker.pid for worker in multiprocessing.active_children() if worker.pid]
        cpu_seconds += sum(map(cpu_seconds_of, workers))
        # A forked worker shares most of its pages with this process, so only those that it has written count.
        unshared = sum(size_in(f"/proc/{pid}/smaps_rollup", "Private_Dirty") for pid in workers)
        peak_bytes = size_in("/proc/self/status", "VmHWM") + unshared
    else:
        # Without /proc the workers are left out, which can only favour the contender.
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"cpuMicros": cpu_seconds * 1e6, "peakBytes": peak_bytes}


def answer(channel: socket.socket) -> None:
    """Node's IPC channel carries lines of JSON. A contender in Python is only ever asked for its usage."""
    try:
        for _question in channel.makefile():
            channel.sendall(f"{json.dumps({'answer': usage()})}\n".encode())
    except ConnectionError:
        pass
    # However the benchmark ends, it leaves no server behind.
    os.killpg(os.getpid(), signal.SIGKILL)


# The channel is taken out of the environment, so that no child takes it for its own.
if descriptor := os.environ.pop("NODE_CHANNEL_FD", None):
    os.set_inheritable(int(descriptor), False)
    threading.Thread(target=answer, args=[socket.socket(fileno=int(descriptor))], daemon=True).start()
