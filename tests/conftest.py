"""Tests run tasks in their own process unless they ask for ``spark``, which keeps the suite quick."""

import os
import re

import pytest

import exprlake as xl
from exprlake.cli import main
from exprlake.cluster.session import ONE_THREAD, start_session
from exprlake.demo.simulate import simulate
from tests.builders import files_of

os.environ.update(dict.fromkeys(ONE_THREAD, "1"), EXPRLAKE_MASTER="none")


@pytest.fixture(scope="session")
def spark():
    return start_session("local[2]")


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


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder that ``exprlake demo`` leaves: data, a lake on which every job has run, and the report."""
    folder = tmp_path_factory.mktemp("demo run")
    main(["demo", str(folder)])
    return folder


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
