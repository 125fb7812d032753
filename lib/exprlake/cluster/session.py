"""The Spark session: the caller's, the one that spark-submit set up, or an embedded one."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from exprlake.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
TRIES = 3
ARROW = {"spark.sql.execution.arrow.pyspark.enabled": "true"}
LOG_SETTINGS = Path(__file__).with_name("log4j2.properties")
CLASS_ARCHIVE = Path(sys.prefix, "spark-classes.jsa")

# Our UDFs pass only an integer and a bytes column through pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


def local_cores() -> int:
    """The cores this process may use, less those for which there is no gigabyte of memory to run a task."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, psutil.virtual_memory().total // 2**30 - 2))


def is_yarn_driver() -> bool:
    """Whether this is the driver in YARN's cluster mode. There the session must start at once, needed or not.

    YARN fails an application that makes no session within 100 seconds, or that ends without having made one.
    """
    return "PYSPARK_GATEWAY_PORT" in os.environ and "CONTAINER_ID" in os.environ


def provided_session() -> "SparkSession | None":
    """The session of a notebook, of spark-submit or of Spark Connect, where there is one."""
    launched = any(
        name in os.environ for name in ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION")
    )
    if not launched and "pyspark" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    with contextlib.suppress(PySparkRuntimeError):
        return SparkSession.active()
    if "PYSPARK_GATEWAY_PORT" in os.environ and "SPARK_REMOTE" not in os.environ:
        return _submitted_session()
    return SparkSession.builder.getOrCreate() if launched else None


def start_session(master: str | None) -> "SparkSession":
    """Start Spark in a JVM of our own, whose chatter goes to a file that is shown only if it fails."""
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkRuntimeError
    from pyspark.java_gateway import launch_gateway
    from pyspark.sql import SparkSession

    if master and master.startswith("sc://"):
        return SparkSession.builder.remote(master).getOrCreate()
    _find_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    configuration = _configuration(master or f"local[{local_cores()},{TRIES}]")
    conf = SparkConf(loadDefaults=False).setAll(list(configuration.items()))
    if SparkContext._gateway is None:
        with tempfile.TemporaryFile() as chatter:
            try:
                gateway = launch_gateway(conf, {"stdout": chatter, "stderr": chatter})
            except PySparkRuntimeError as error:
                chatter.seek(0)
                said = chatter.read().decode(errors="replace").strip()[-400:]
                raise InputError(f"Spark did not start; it needs Java 17 or later. Java said: {said}") from error
        SparkContext(conf=conf, gateway=gateway)
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _submitted_session() -> "SparkSession":
    """In the JVM that spark-submit started, with our settings wherever it gave none."""
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    SparkContext._ensure_initialized()
    _quieten(SparkContext._jvm)
    conf = SparkConf()
    is_local = conf.get("spark.master", "").startswith("local")
    defaults = ARROW | (_on_one_machine() if is_local else {})
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _quieten(jvm: Any) -> None:
    """Where nobody has configured Spark's logging, log errors only."""
    jvm.org.apache.spark.SparkConf().isTraceEnabled()  # Spark loads its defaults on first use, so use it first
    logging = jvm.org.apache.logging.log4j.LogManager.getContext(False)
    if logging.getConfiguration().getConfigurationSource().toString().endswith("log4j2-defaults.properties"):
        logging.setConfigLocation(jvm.java.net.URI(LOG_SETTINGS.as_uri()))


def _configuration(master: str) -> dict[str, str]:
    # Values stay in Python and only small results cross the JVM, so it is tuned to start quickly.
    java = f"-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dlog4j2.configurationFile={LOG_SETTINGS.as_uri()}"
    if CLASS_ARCHIVE.exists():
        java += f' "-XX:SharedArchiveFile={CLASS_ARCHIVE}"'
    shared = {
        "spark.master": master,
        "spark.app.name": "exprlake",
        "spark.driver.memory": f"{max(1024, psutil.virtual_memory().total // 2**22)}m",
        "spark.driver.maxResultSize": "2g",
        "spark.driver.extraJavaOptions": java,
        "spark.ui.showConsoleProgress": "false",
        **ARROW,
        **{f"spark.executorEnv.{name}": "1" for name in ONE_THREAD},
    }
    embedded = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": str(2 * local_cores()),
        "spark.sql.catalogImplementation": "in-memory",
        "spark.python.daemon.module": "exprlake.cluster.daemon",
    }
    return shared | embedded | _on_one_machine() if master.startswith("local") else shared


def _on_one_machine() -> dict[str, str]:
    # Over TCP each task waits some 40 ms for nothing. A socket has no password and its path must be short.
    private = tempfile.mkdtemp(prefix="exprlake-", dir="/tmp")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return {
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.python.unix.domain.socket.dir": private,
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000000",  # or listing takes a task per file
    }


def _find_java() -> None:
    beside = Path(sys.prefix, "java", "lib", "jvm")
    if beside.is_dir():
        os.environ["JAVA_HOME"] = str(beside)
    elif not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise InputError("Spark needs Java 17 or later: install it, or run without Spark by --master none.")
