"""Jobs that die, and then one more run: the tables must equal those of a clean run. The tests run a short form.

python -m benchmarks.resilience WORK_FOLDER [KILLS]
"""

import contextlib
import io
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from deltalake import DeltaTable

from benchmarks import servers
from mammospark.cli import main
from mammospark.formats.phantom_archive import write_phantom_archive
from mammospark.lake.store import Store

EXPORTS = ("images", "rejects", "findings", "frames", "breasts")
# Small batches, so that a small archive has many commits to die between.
_DRIVER = (
    "import sys; from mammospark.workflows import job; from mammospark.cli import main; "
    "job.BATCH_PER_CORE = 2; sys.exit(main(sys.argv[1:]))"
)


def call(*arguments: object) -> tuple[int, str]:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        return main(list(map(str, arguments))), printed.getvalue()


def succeed(*arguments: object) -> str:
    status, printed = call(*arguments)
    assert status == 0, printed
    return printed


def state(lake: Path, prefix: str = "") -> dict[str, pd.DataFrame]:
    """What users export, and the stored keys, in which a row that was written twice would show."""
    result = {}
    for table in EXPORTS:
        succeed("export", table, "--lake", lake, "--out", lake.with_name("export.parquet"))
        rows = pd.read_parquet(lake.with_name("export.parquet"))
        result[table] = rows.assign(source=rows["source"].str.removeprefix(prefix)) if "source" in rows else rows
    for table, key in (("tiles", "image_id"), ("files", "image_id"), ("marks", "mark_id"), ("scores", "inputs")):
        stored = DeltaTable(lake / table).to_pyarrow_dataset().to_table(columns=[key]).to_pandas()
        result[f"stored {table}"] = stored.sort_values(key, ignore_index=True)
    return result


def assert_same(found: dict[str, pd.DataFrame], clean: dict[str, pd.DataFrame]) -> None:
    assert len(clean["findings"])
    for name, rows in clean.items():
        # Vectorised sums depend on where an array lies in memory, which shows in about the twelfth digit.
        ours, theirs = (
            table.to_json(orient="records", double_precision=6, lines=True) for table in (found[name], rows)
        )
        assert ours.splitlines() == theirs.splitlines(), name


def commits(lake: Path) -> int:
    return sum(not log.stem.endswith("0" * 20) for log in lake.glob("*/_delta_log/*.json"))


def driver(lake: Path, *arguments: object) -> contextlib.AbstractContextManager[subprocess.Popen]:
    return servers.running([sys.executable, "-c", _DRIVER, *arguments, "--lake", lake], lake.with_name("driver.log"))


def kill_after(process: subprocess.Popen, lake: Path, more_commits: int, seconds: float) -> bool:
    """Whether it was still at work. The driver alone is killed: its JVM and workers are left to notice."""
    target = commits(lake) + more_commits
    servers.wait_until(lambda: commits(lake) >= target or process.poll() is not None, "a commit")
    time.sleep(seconds)
    process.kill()
    return process.wait() == -9


@contextlib.contextmanager
def small_disk(folder: Path, megabytes: int) -> Iterator[Path]:
    """It takes the right to mount."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def run_out_of_space(disk: Path, spare_kilobytes: list[int], *arguments: object) -> int:
    """Run with that little room left, time after time, and then with plenty. Returns how often it failed."""
    ballast, failures = disk / "ballast", 0
    for spare in spare_kilobytes:
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes(shutil.disk_usage(disk).free - spare * 1024))
        status, printed = call(*arguments, "--lake", disk / "lake")
        assert status == 0 or "No space left" in printed, printed
        failures += status
    ballast.unlink()
    succeed(*arguments, "--lake", disk / "lake")
    return failures


def _kills(work: Path, count: int, run: list[object], clean: dict[str, pd.DataFrame]) -> None:
    chance, killed, lake = random.Random(0), [], work / "killed"
    while len(killed) < count:
        with driver(lake, *run) as process:
            # Half of the kills fall at once after a commit, and so often between two that belong together.
            if kill_after(process, lake, chance.randint(1, 4), chance.choice([0, chance.uniform(0, 1.5)])):
                killed.append("score" if Store(lake).paths("methods") else "ingest")
                if len(killed) < count:
                    continue
        succeed(*run, "--lake", lake)
        assert_same(state(lake), clean)
        succeed("tidy", "--lake", lake)
        assert_same(state(lake), clean)
        shutil.rmtree(lake)
        print(
            f"Killed {killed.count('ingest')} times in ingest and {killed.count('score')} in score: equal.", flush=True
        )


def _on_a_cluster(work: Path, archive: Path, model: str, clean: dict[str, pd.DataFrame]) -> None:
    lake, job = work / "clustered", servers.ROOT / "jobs" / "run.py"
    with servers.cluster(work) as cluster:
        command = servers.submit(cluster.url, job, archive, "--lake", lake, "--model", model)
        with servers.running(command, work / "submit.log") as process:
            servers.wait_until(lambda: list(lake.glob("scores/*/_temporary")) or process.poll() is not None, "scoring")
            time.sleep(3)
            servers.kill_tree(cluster.workers[0])
            assert process.wait() == 0
    assert_same(state(lake), clean)
    print("A worker was killed while scoring: the job finished, and the tables are equal.", flush=True)


if __name__ == "__main__":
    work = Path(sys.argv[1]).resolve()
    work.mkdir(parents=True)
    os.chdir(work)
    training = write_phantom_archive(work / "training", patients=24, modality="MG", masks=False)
    succeed("ingest", training, "--lake", "trained")
    succeed("train", "--lake", "trained", "--name", "phantoms")
    archive = write_phantom_archive(work / "archive", patients=16, modality="MG", seed=1)
    (archive.parent / "images" / "empty.dcm").touch()
    shutil.copy(next((archive.parent / "images").glob("phantom*")), archive.parent / "images" / "copy.dcm")
    uri = "models:/phantoms@champion"
    nightly = ["run", archive, archive.parent / "images", "--model", uri]
    succeed(*nightly, "--lake", "clean")
    expected = state(work / "clean")

    with driver(work / "twice", *nightly) as first, driver(work / "twice", *nightly) as second:
        statuses = sorted([first.wait(), second.wait()])
    succeed(*nightly, "--lake", "twice")
    assert_same(state(work / "twice"), expected)
    print(f"Two runs at once ended with {statuses}: equal.", flush=True)

    with small_disk(work / "disk", 200) as disk:
        failed = run_out_of_space(disk, [0, 40, 200, 5000, 20_000, 60, 30, 100], *nightly)
        succeed("tidy", "--lake", disk / "lake")
        assert_same(state(disk / "lake"), expected)
    print(f"The disk filled up {failed} times: equal.", flush=True)

    succeed("run", archive, "--model", uri, "--lake", "listed")
    _on_a_cluster(work, archive, uri, state(work / "listed"))
    _kills(work, int(sys.argv[2]) if len(sys.argv) > 2 else 20, nightly, expected)
