"""Time and peak memory of `ingest` and `score` with ten times the images, and a rerun that may open no file.

python -m benchmarks.scale WORK_FOLDER [FILES]
"""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
import psutil

from benchmarks.papers.markdown import table

_PROCESSES = ("driver", "JVM", "Python worker", "decoder")


def _role(process: psutil.Process) -> str:
    words = " ".join(process.cmdline())
    marks = {"JVM": "java", "Python worker": "pyspark.daemon", "decoder": "formats.isolation"}
    return next((role for role, mark in marks.items() if mark in words), "driver")


def watched(*arguments: object) -> tuple[list[str], str]:
    """The seconds that a command takes and the megabytes of its largest process of each role, and what it prints."""
    command, peaks, started = [sys.executable, "-m", "mammospark", *map(str, arguments)], Counter(), time.monotonic()
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    while process.poll() is None:
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                peaks |= Counter({_role(one): one.memory_info().rss >> 20})
        time.sleep(0.25)
    assert process.returncode == 0
    return [f"{time.monotonic() - started:.0f} s", *(f"{peaks[role]} MB" for role in _PROCESSES)], process.stdout.read()


def write_small_files(folder: Path, count: int) -> list[Path]:
    random, files = np.random.default_rng(0), [folder / f"{n // 100}" / f"{n}.png" for n in range(count)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(imagecodecs.png_encode(random.integers(256, size=(32, 32), dtype=np.uint8), level=0))
    return files


if __name__ == "__main__":
    work, most, rows = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 100_000, []
    for count in (most // 10, most):
        files, lake = write_small_files(work / f"files-{count}", count), ["--lake", work / f"lake-{count}"]
        ingest = ["ingest", work / f"files-{count}", *lake, "--modality", "US"]
        rows.append([f"ingest, {count:,} files", *watched(*ingest)[0]])
        rows.append([f"score, {count:,} files", *watched("score", *lake, "--recipe", "standard")[0]])
        # Same size and date, but no image: a run that opened one would reject it.
        for file in files:
            status = file.stat()
            file.write_bytes(bytes(status.st_size))
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        figures, printed = watched(*ingest)
        assert f"Read 0 new files; {count:,} were unchanged" in printed and "Rejected" not in printed, printed
        rows.append([f"ingest again, {count:,} files", *figures])
    print(table(["job", "time", *_PROCESSES], rows))
