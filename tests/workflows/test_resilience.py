"""Whatever dies, one more run leaves the tables of a clean run. `benchmarks.resilience` is the long form."""

import json
import os
import subprocess

import pandas as pd
import pytest

from benchmarks import resilience, servers
from benchmarks.resilience import assert_same, state, succeed

MODEL = "models:/echo@champion"


@pytest.fixture(scope="module")
def clean(trained, ultrasound):
    return state(trained.folder, str(ultrasound.parent))


def test_a_killed_run_resumes_and_a_second_run_is_refused(lake, ultrasound, clean):
    run = ["run", ultrasound, "--model", MODEL]
    with resilience.driver(lake.folder, *run) as process:
        servers.wait_until(lambda: resilience.commits(lake.folder), "the first commit")
        assert "another job is writing" in lake.run(*run, status=1)
        assert resilience.kill_after(process, lake.folder, 1, 0)
    lake.run("ingest", ultrasound)
    with resilience.driver(lake.folder, "score", "--model", MODEL) as process:
        assert resilience.kill_after(process, lake.folder, 2, 0.3)
    lake.run(*run)
    assert_same(state(lake.folder, str(ultrasound.parent)), clean)


def test_a_full_disk_loses_nothing(tmp_path, ultrasound, clean, monkeypatch):
    monkeypatch.delenv("MAMMOSPARK_DEBUG")
    try:
        with resilience.small_disk(tmp_path / "disk", 30) as disk:
            assert resilience.run_out_of_space(disk, [20, 1500], "run", ultrasound, "--model", MODEL) == 2
            assert_same(state(disk / "lake", str(ultrasound.parent)), clean)
    except subprocess.CalledProcessError:
        pytest.skip("this user may not mount a small disk")


def test_a_cluster_reads_s3_with_a_packed_environment_and_outlives_a_worker(lake, tmp_path, ultrasound, clean):
    with (
        servers.s3_server("archive", ultrasound.parent) as s3,
        servers.cluster(tmp_path, environment=s3) as cluster,
        servers.mlflow_server(tmp_path, os.environ["MLFLOW_TRACKING_URI"]) as mlflow,
    ):
        sources = ["s3://archive/manifest.csv", "s3://archive/images/"]
        run = [*sources, "--lake", lake.folder.as_uri(), "--model", MODEL, "--summary", tmp_path / "summary.json"]
        packed = servers.packed_environment(tmp_path)
        command = servers.submit(cluster.url, servers.ROOT / "jobs" / "run.py", *run, packed=packed)
        with servers.running(command, tmp_path / "submit.log", s3 | mlflow) as job:
            servers.wait_until(lambda: [*lake.folder.glob("tiles/*/*.parquet")] or job.poll() is not None, "a tile")
            assert len(list(tmp_path.glob("worker-*/app-*/*/environment"))) == 2
            servers.kill_tree(cluster.workers[0])
            assert job.wait() == 0, (tmp_path / "submit.log").read_text()

    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["status"], summary["files_read"], summary["frames_scored"]) == ("done", 56, 56)
    assert_same(state(lake.folder, "s3://archive"), clean)
    succeed("tidy", "--lake", lake.folder)
    assert not pd.Series([file.name for file in lake.folder.rglob("*")]).str.contains("temporary").any()
