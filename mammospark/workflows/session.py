"""Starting Spark quietly, or joining the session that `spark-submit` or the user made."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pyspark import SparkContext
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from mammospark.records import InputError

_INSTALL_JAVA = (
    "mammospark runs on Spark, which needs Java 17 or later. Install it with `apt install openjdk-17-jre-headless`, "
    "`brew install openjdk@17` or `conda install -c conda-forge openjdk`, or point JAVA_HOME at it"
)
_QUIET = Path(__file__).with_name("log4j2.properties")


def spark_session() -> SparkSession:
    session = SparkSession.getActiveSession()
    if session is None:
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        session = _submitted() if submitted else _embedded()
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True  # they print each error, as JSON, before it is raised
    return session


_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    # Otherwise a cached plan keeps 200 partitions, however few its rows.
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    # Describing and checking plans can take longer than running them.
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.maxPlanStringLength": "1000",
    "spark.sql.ui.explainMode": "simple",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


def _for_one_machine() -> dict[str, str]:
    """Pixels never enter the JVM, so here it only plans, and its start-up costs more than its work."""
    return _EVERYWHERE | {
        "spark.sql.shuffle.partitions": str(os.cpu_count() or 1),
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }


def _submitted() -> SparkSession:
    SparkContext._ensure_initialized()
    jvm = SparkContext._jvm
    assert jvm is not None
    given = jvm.org.apache.spark.SparkConf()
    # Before the context exists, as it logs while it starts. `spark.log.level` still overrides this.
    given.log()  # Spark loads its own profile on first use, which would undo the next line
    jvm.org.apache.spark.util.Utils.setLogLevel(jvm.org.apache.logging.log4j.Level.ERROR)
    defaults = dict(_EVERYWHERE)
    if re.fullmatch(r"local(\[.*\])?", given.get("spark.master", "local")):
        defaults |= _for_one_machine()
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {key: value for key, value in defaults.items() if not given.contains(key)}
    return SparkSession.builder.config(map=dict(settings)).getOrCreate()


def _embedded() -> SparkSession:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # With the quick compiler alone Java keeps 48 MB for code, which Spark fills within minutes, and then crawls.
    options = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
    options += f" -Dlog4j2.configurationFile={_QUIET.as_uri()}"
    settings = {"spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", "2g")}
    settings |= {"spark.driver.defaultJavaOptions": options}
    builder = SparkSession.builder.appName("mammospark").config(map=dict(settings | _for_one_machine()))
    _require_java()
    # The JVM and the Python workers inherit standard error, and write notices there that no setting turns off.
    terminal = os.dup(2)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        try:
            return builder.getOrCreate()
        except Exception as error:
            log.seek(0)
            raise InputError(f"Spark did not start: {log.read().decode(errors='replace')[-2000:] or error}") from None
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home) / "bin") if home else None)
    if java is None:
        raise InputError(f"Java was not found{f' in JAVA_HOME, {home}' if home else ''}. {_INSTALL_JAVA}")
    version = re.search(
        r'version "(?:1\.)?(\d+)', subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    )
    if version is None or int(version[1]) < 17:
        raise InputError(f"{java} is {f'Java {version[1]}' if version else 'not a working Java'}. {_INSTALL_JAVA}")
