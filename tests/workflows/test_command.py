"""The command in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

JOBS = Path(__file__).parents[2] / "jobs"
BIN = Path(sys.executable).parent


def command(*arguments, **environment):
    inherited = {key: value for key, value in os.environ.items() if key not in ("JAVA_HOME", "MAMMOSPARK_DEBUG")}
    arguments = [sys.executable, "-m", "mammospark", *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, env=inherited | environment)


def test_without_java_the_first_command_says_what_to_install(tmp_path):
    (tmp_path / "a.png").touch()
    done = command("ingest", tmp_path / "a.png", "--lake", tmp_path / "lake", PATH=str(tmp_path))
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "Java 17" in line
    assert "openjdk" in line


def test_help_and_status_need_neither_spark_nor_mlflow(screened):
    for arguments in (["--help"], ["status", "--lake", screened.folder]):
        done = command(*arguments, PYTHONPROFILEIMPORTTIME="1")
        assert done.returncode == 0
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "argparse" in imported
        assert not imported & {"pyspark", "mlflow", "sklearn"}


def test_a_wrong_call_exits_with_two_and_makes_no_lake(tmp_path):
    assert command("score", "--lake", tmp_path).returncode == 2
    assert command("status", "--lake", tmp_path).returncode == 2
    assert command("ingest", tmp_path / "nothing", "--lake", tmp_path / "lake").returncode == 2
    assert not list(tmp_path.iterdir())


def test_spark_submit_gives_the_tables_of_the_command_without_noise(screened, mammograms, lake, tmp_path):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    submit = [BIN / "spark-submit", "--properties-file", JOBS.with_name("conf") / "laptop.conf", JOBS / "ingest.py"]
    done = subprocess.run([*submit, mammograms, "--lake", lake.folder], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " INFO " not in done.stdout + done.stderr
    for table, key in (("files", "source"), ("entries", "source"), ("marks", "claim"), ("tiles", "image_id")):
        submitted, direct = (one.table(table).sort_values(key, ignore_index=True) for one in (lake, screened))
        pd.testing.assert_frame_equal(submitted, direct)
