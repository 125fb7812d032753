"""Tests run tasks in their own process unless they ask for ``spark``, which keeps the suite quick."""

import fcntl
import math
import os
import re
import shutil

import pytest

import exprlake as xl
from exprlake.cli import main
from exprlake.cluster.executors import Executors
from exprlake.cluster.planner import total_of
from exprlake.cluster.session import ONE_THREAD, start_session
from exprlake.demo.simulate import simulate
from tests.builders import files_of, pipeline_of_every_job

os.environ.update(dict.fromkeys(ONE_THREAD, "1"), EXPRLAKE_MASTER="none")

# These start first, in this order, so that no worker ends the run alone with a long file. The first makes the demo
# and so compiles most kernels, while the second needs few: two workers would otherwise compile the same ones.
SLOWEST_FILES = (
    "tests/report/test_site.py",
    "tests/lake/test_faults.py",
    "tests/cluster/test_clusters.py",
    "tests/refresh/test_run.py",
    "tests/test_notebooks.py",
    "tests/test_docs.py",
    "tests/cluster/",
    "tests/lake/",
    "tests/analyses/",
    "tests/report/",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist would put the files with the most tests first


def pytest_collection_modifyitems(items):
    def rank(item):
        places = (place for place, start in enumerate(SLOWEST_FILES) if item.nodeid.startswith(start))
        return next(places, len(SLOWEST_FILES))

    items.sort(key=rank)


@pytest.fixture(scope="session")
def spark():
    return start_session("local[2]")


@pytest.fixture
def stage_sizes(monkeypatch):
    """The size that the latest stage of each label was given."""
    sizes = {}
    run_stage = Executors.map

    def record(self, function, tasks, label, size=math.inf):
        sizes[label] = total_of(size)
        return run_stage(self, function, tasks, label, size)

    monkeypatch.setattr(Executors, "map", record)
    return sizes


@pytest.fixture(scope="session")
def simulated():
    return simulate()


@pytest.fixture(scope="session")
def demo_data(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo data")
    simulated.write(folder)
    return folder


@pytest.fixture(scope="session")
def demo_lake(demo_data, tmp_path_factory):
    """Shared by all tests: give each analysis on it a name of its own, and ingest nothing."""
    lake = xl.Lake(tmp_path_factory.mktemp("demo") / "lake")
    lake.ingest(studies=demo_data / "studies.tsv", samples=demo_data / "samples.tsv")
    return lake


def shared_folder(tmp_path_factory, name, make):
    """A folder that ``make`` fills once for all workers. The first to ask makes it, and any other waits."""
    parent = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        parent = parent.parent
    folder = parent / name
    finished = parent / f"{name}.finished"
    with (parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)  # another worker may have failed half way
            folder.mkdir()
            make(folder)
            finished.touch()
    return folder


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder that ``exprlake demo`` leaves: data, a lake on which every job has run, and the report.

    A test that writes to it must take a copy.
    """
    return shared_folder(tmp_path_factory, "demo run", lambda folder: main(["demo", str(folder)]))


@pytest.fixture(scope="session")
def pipeline_run(tmp_path_factory):
    """A folder of simulated studies with the lake ``expected``, in which a pipeline has run every job without Spark.

    Tests make the lakes that they compare with it beside it, each under a name of its own.
    """

    def make(folder):
        simulate(genes=1100, tissues=6).write(folder)
        main(["refresh", str(pipeline_of_every_job(folder, "expected")), "--master", "none"])

    return shared_folder(tmp_path_factory, "pipeline_run", make)


@pytest.fixture
def lake(tmp_path):
    return xl.Lake(tmp_path / "lake")


@pytest.fixture
def cli(capsys):
    """Runs a command, and returns its exit status, its output and its errors."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(cli):
    """Runs a command that must stop with one line for the user and leave the lake as it was. Returns the line."""

    def run(command, lake, *options):
        before = files_of(lake)
        status, _, errors = cli(command, "--lake", lake.storage.uri, *options)
        said = [line for line in errors.splitlines() if not re.match(r"\d\d:\d\d:\d\d ", line)]  # less the progress
        assert (status, len(said)) == (2, 1), errors
        assert files_of(lake) == before
        return said[0]

    return run
