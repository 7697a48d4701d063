"""A progress bar, on a terminal only."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, total: int, done: Callable[[], int]) -> Iterator[None]:
    from tqdm import tqdm

    finished = threading.Event()
    with tqdm(desc=label, total=total, leave=False, disable=None, unit="", smoothing=0) as bar:
        # The main thread is waiting for Spark.
        def follow() -> None:
            while not finished.wait(0.25):
                bar.n = min(done(), total)
                bar.refresh()

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()
