"""What a hospital would have, on this machine's loopback: a Spark cluster, an MLflow server and an S3 store."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

import mammospark

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as taken:
        return taken.getsockname()[1]


def wait_until(condition: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.02)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def kill_tree(process: subprocess.Popen) -> None:
    """As when its machine loses power."""
    with suppress(psutil.NoSuchProcess):
        for one in (psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                one.send_signal(signal.SIGKILL)
    process.wait()


@contextmanager
def running(command: list[object], log: Path, environment: dict[str, str] | None = None) -> Iterator[subprocess.Popen]:
    with log.open("ab") as out:
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=out, cwd=log.parent, env=os.environ | (environment or {})
        )
    try:
        yield process
    finally:
        kill_tree(process)


@dataclass(frozen=True)
class Cluster:
    url: str
    workers: list[subprocess.Popen]


@contextmanager
def cluster(
    folder: Path, workers: int = 2, environment: dict[str, str] | None = None, pinned: bool = False
) -> Iterator[Cluster]:
    """A standalone master, and workers of one core each. `environment` is what an administrator gives the workers.

    A worker that is not `pinned` to its core borrows any idle one for its JVM and its decoder.
    """
    start, port = [BIN / "spark-class"], free_port()
    common = {"SPARK_HOME": str(Path(pyspark.__file__).parent), "SPARK_LOCAL_IP": HOST, "PYTHONPATH": ""}
    common |= {"SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"}
    place, url = ["--host", HOST, "--webui-port", 0], f"spark://{HOST}:{port}"
    with ExitStack() as stack:
        master = [*start, "org.apache.spark.deploy.master.Master", *place, "--port", port]
        stack.enter_context(running(master, folder / "master.log", common))
        wait_until(lambda: listening(port), "the master")
        worker = [*start, "org.apache.spark.deploy.worker.Worker", *place, "--cores", 1, "--memory", "2g"]
        started = [
            stack.enter_context(
                running(
                    [
                        *(["taskset", "-c", number] if pinned else []),
                        *worker,
                        "--work-dir",
                        folder / f"worker-{number}",
                        url,
                    ],
                    folder / f"worker-{number}.log",
                    common | (environment or {}),
                )
            )
            for number in range(workers)
        ]
        yield Cluster(url, started)


def submit(master: str, *arguments: object, packed: Path | None = None, cores: int = 2) -> list[object]:
    """The command of docs/operations.md, with the cluster's settings cut down to this machine."""
    settings = {"spark.executor.cores": 1, "spark.executor.memory": "1g", "spark.cores.max": cores}
    settings |= {"spark.driver.host": HOST, "spark.driver.bindAddress": HOST, "spark.ui.enabled": "false"}
    settings |= {"spark.pyspark.driver.python": sys.executable}
    settings |= {"spark.pyspark.python": "./environment/bin/python" if packed else sys.executable}
    command = [BIN / "spark-submit", "--master", master, "--properties-file", ROOT / "conf" / "cluster.conf"]
    command += ["--archives", f"{packed}#environment"] if packed else []
    return [*command, *(part for item in settings.items() for part in ("--conf", "{}={}".format(*item))), *arguments]


def packed_environment(folder: Path) -> Path:
    """It holds the package, and borrows this environment's libraries: packing those too would take minutes."""
    import venv_pack

    venv.create(folder / "venv", symlinks=True)
    [packages] = (folder / "venv").glob("lib/*/site-packages")
    shutil.copytree(Path(mammospark.__file__).parent, packages / "mammospark")
    (packages / "libraries.pth").write_text(f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})", "utf-8")
    return Path(venv_pack.pack(str(folder / "venv"), str(folder / "environment.tar.gz"), compress_level=1))


@contextmanager
def mlflow_server(folder: Path, store: str) -> Iterator[dict[str, str]]:
    """Yields the environment that points to it."""
    port = free_port()
    command = [BIN / "mlflow", "server", "--host", HOST, "--port", port, "--workers", 1, "--backend-store-uri", store]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running(command, folder / "mlflow.log", quiet):
        wait_until(lambda: listening(port), "the MLflow server")
        yield {"MLFLOW_TRACKING_URI": f"http://{HOST}:{port}"}


@contextmanager
def s3_server(bucket: str, content: Path) -> Iterator[dict[str, str]]:
    """With a folder's files in one bucket. Yields the environment that points to it."""
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(HOST, 0, verbose=False)
    server.start()
    try:
        address, region = "http://{}:{}".format(*server.get_host_and_port()), "us-east-1"
        client = boto3.client(
            "s3", region, endpoint_url=address, aws_access_key_id="testing", aws_secret_access_key="testing"
        )
        client.create_bucket(Bucket=bucket)
        for file in (file for file in content.rglob("*") if file.is_file()):
            client.put_object(Bucket=bucket, Key=file.relative_to(content).as_posix(), Body=file.read_bytes())
        keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing")
        yield keys | {"AWS_ENDPOINT_URL": address, "AWS_DEFAULT_REGION": region, "AWS_EC2_METADATA_DISABLED": "true"}
    finally:
        server.stop()
