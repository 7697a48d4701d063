"""Running a decoder in a child process, so that a crash or a hang in native code costs one file and not the job."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from mammospark.records import Failure

Item = TypeVar("Item")
PATIENCE_SECONDS = 120
"""For each frame. The largest that is allowed takes about 20 s from JPEG 2000."""
_idle: list[tuple[subprocess.Popen[bytes], Connection]] = []


def isolated(items: Callable[..., Iterable[Item]], *arguments: Any, patience: float) -> Iterator[Item | Failure]:
    """What `items(*arguments)` yields in the child, and a failure at the end if the child dies or stalls.

    `items` must be importable. A child that finishes is kept for the next call.
    """
    child, pipe = _idle.pop() if _idle and _idle[-1][0].poll() is None else _start()
    finished = False
    try:
        pipe.send((items, arguments, patience))
        while message := pipe.recv():
            yield message[0]
        finished = True
    except (EOFError, ConnectionError):
        yield _death(child.wait(), patience)
    finally:
        if finished:
            _idle.append((child, pipe))
        else:
            child.kill()
            child.wait()
            pipe.close()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Decoders quote the file when they complain.
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),  # type: ignore[call-overload]
        )
    return child, ours


def _death(status: int, patience: float) -> Failure:
    """Only a crash is surely the file's own fault: a stalled disk or a shortage of memory may pass."""
    if status == -signal.SIGALRM:
        return Failure(f"its decoder gave no answer for {patience:g} s, and was stopped", passing=True)
    if -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL, signal.SIGBUS):
        return Failure(f"it crashed its decoder ({signal.Signals(-status).name}), and so is damaged: copy it again")
    return Failure(f"its decoder was killed or ended with status {status}; is memory short?", passing=True)


def _serve(pipe: Connection) -> None:
    import resource

    import cv2

    cv2.setNumThreads(1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the patient's header
    # The kernel ends the process at the alarm, also inside native code, and also when its parent is gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    while True:
        items, arguments, patience = pipe.recv()
        signal.setitimer(signal.ITIMER_REAL, patience)
        for item in items(*arguments):
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send([item])
            signal.setitimer(signal.ITIMER_REAL, patience)
        signal.setitimer(signal.ITIMER_REAL, 0)
        pipe.send([])


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
