"""Whatever goes wrong, the lake shows the old state or the new, and the next run completes."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars
import pytest

import exprlake as xl
from exprlake.lake.vacuum import vacuum
from tests.builders import matrix, write

ROOT = Path(__file__).parents[2]
INGEST = ["ingest", "--lake", "lake", "incoming", "--samples", "samples.tsv"]
JOB = ["differential", "--lake", "lake", "--min-group", "3", "--permutations", "0"]
PIPELINE = """lake = "lake"
settle_seconds = 0
source = [{ files = "incoming", samples = "samples.tsv" }]
analysis = [{ job = "differential", min_group = 3, permutations = 0 }]
"""


def prepare(folder, cli, monkeypatch, features=30):
    """A lake with one study and one result, beside a changed copy of that study and a new one."""
    sheet = pd.DataFrame(
        {"study": list("aaaaaabbbbbb"), "sample": [*matrix()] * 2, "disease": ["cancer", "normal"] * 6}
    )
    write(folder / "samples.tsv", sheet)
    write(folder / "pipeline.toml", PIPELINE)
    write(folder / "incoming/a.tsv", matrix())
    monkeypatch.chdir(folder)
    assert cli(*INGEST)[0] == cli(*JOB)[0] == 0
    write(folder / "incoming/a.tsv", matrix(features, seed=1))
    write(folder / "incoming/b.tsv", matrix(features, seed=2))


def state(folder, read=None):
    """Every table's rows, less what tells copies of a folder apart."""
    snapshot = xl.Lake(folder / "lake").snapshot()
    tables = {table: (read or snapshot.read)(table) for table in snapshot.tables if table != "runs"}
    return {name: sorted(map(repr, rows_of(table))) for name, table in tables.items()}


def rows_of(table):
    return table.select([name for name in table.column_names if name not in ("source", "source_stamp")]).to_pylist()


def as_polars_sees(folder):
    return state(folder, lambda table: polars.read_delta(str(folder / "lake" / table)).to_arrow())


@pytest.mark.parametrize("command", [INGEST, [*JOB, "--fdr", "0.9"], ["refresh", "pipeline.toml"]], ids=lambda c: c[0])
def test_killing_the_driver_at_any_step(tmp_path, cli, monkeypatch, command):
    prepare(tmp_path / "work", cli, monkeypatch)
    subprocess.run([sys.executable, "-m", "tests.lake.crashes", tmp_path / "work", *command], check=True, cwd=ROOT)
    *killed, finished = sorted(tmp_path.glob("work-*"), key=lambda path: int(path.name[5:]))
    lake, new = xl.Lake(finished / "lake"), state(finished)
    allowed = [state(finished, lake.snapshot(run).read) for run in range(2, lake.snapshot().number + 1)]

    seen = set()
    for folder in killed:
        seen.add(allowed.index(state(folder)))
        monkeypatch.chdir(folder)
        assert cli(*command)[0] == 0
        assert state(folder) == as_polars_sees(folder) == new
        assert xl.Lake(folder / "lake").snapshot().number == lake.snapshot().number
    assert len(killed) > 15
    assert seen == set(range(len(allowed)))


def test_two_runs_at_once(tmp_path, cli, monkeypatch):
    prepare(tmp_path, cli, monkeypatch)
    runs = [subprocess.Popen([sys.executable, "-m", "exprlake", "refresh", "pipeline.toml"]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    lake = xl.Lake(tmp_path / "lake")
    assert (len(lake.frame("samples")), len(lake.frame("differential_effects"))) == (12, 30)
    assert state(tmp_path) == as_polars_sees(tmp_path)
    assert "up to date" in cli("status", "--lake", "lake")[1]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "lake"
    disk.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_fills_at_any_point(tmp_path, small_disk, cli, monkeypatch):
    prepare(tmp_path, cli, monkeypatch, features=600)
    old, failures = state(tmp_path), 0
    filler = small_disk / "filler"
    filler.write_bytes(bytes(os.statvfs(small_disk).f_bavail * os.statvfs(small_disk).f_frsize))
    while (outcome := cli(*INGEST))[0]:
        assert (outcome[0], "space" in outcome[2]) == (2, True), outcome
        assert state(tmp_path) == old
        vacuum(xl.Lake(small_disk).storage, 7, 1, dry_run=False)
        os.truncate(filler, filler.stat().st_size - 4096)
        failures += 1
        assert failures < 60
    filler.unlink()
    assert cli(*INGEST)[0] == 0
    assert failures > 10
    assert len(state(tmp_path)["samples"]) == 12
    assert state(tmp_path) == as_polars_sees(tmp_path)
