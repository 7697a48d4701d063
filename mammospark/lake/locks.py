"""Keeping jobs out of each other's way. The system frees a lock when its process dies, so none is ever stale."""

from __future__ import annotations

import fcntl
from pathlib import Path
from typing import IO

from mammospark.records import InputError


def shared(file: Path) -> IO[bytes]:
    """Held until the returned file is closed. It waits for an exclusive holder, and needs no right to write."""
    held = file.open("rb" if file.exists() else "a+b")
    fcntl.flock(held, fcntl.LOCK_SH)
    return held


def exclusive(file: Path, refusal: str) -> IO[bytes]:
    """It does not wait, or a scheduler's jobs would pile up behind a slow one."""
    held = file.open("ab")
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        held.close()
        raise InputError(f"{refusal}. Nothing is lost: run this one again when it has finished") from None
    return held
