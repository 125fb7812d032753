"""Lakes written by earlier releases open, whole. ``python -m tests.lake.test_released`` writes the present format's."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.lake import delta
from exprlake.lake.storage import Storage
from exprlake.lake.vacuum import vacuum
from tests.builders import files_of, matrix, stored, write
from tests.lake.mishaps import Killed, delta_tables, dying_at, flip_bit, maintain

FOLDER = Path(__file__).with_name("released")
SETTINGS = {"min_group": 3, "permutations": 0}
FORMATS = range(1, delta.FORMAT_VERSION + 1)


def fill(lake, folder):
    values = matrix(20, 8)
    sheet = pd.DataFrame({"sample": values.columns, "disease": ["cancer", "normal"] * 4})
    chip = pd.DataFrame({"probe": values.index, "symbol": [f"GENE{i // 2}" for i in range(20)]})
    lake.ingest(
        write(folder / "a.tsv", values), samples=write(folder / "s.tsv", sheet), platforms=write(folder / "p.tsv", chip)
    )
    xl.differential(lake, **SETTINGS)


def released(version, folder):
    shutil.unpack_archive(FOLDER / f"format-{version}.tar.gz", folder / "lake")
    return xl.Lake(folder / "lake")


def assert_has_its_values(lake):
    assert_allclose(stored(lake, "study = 'a'"), matrix(20, 8).sort_index(), atol=1e-5)
    assert stored(lake, "study = 'a'", level="gene").shape == (10, 8)


@pytest.mark.parametrize("version", FORMATS)
def test_a_released_lake_opens_without_write_access(version, tmp_path, cli, monkeypatch):
    lake = released(version, tmp_path)
    before = files_of(lake)

    def denied(*_, **__):  # file modes would not stop root
        raise PermissionError(13, "Permission denied")

    for owner, name in [(Storage, "create"), (Storage, "delete"), (delta, "commit"), (delta, "declare_format")]:
        monkeypatch.setattr(owner, name, denied)
    assert_has_its_values(lake)
    assert all(len(lake.frame(table).columns) for table in lake.snapshot().tables)
    for command in (["status"], ["verify"], ["export", "expression", tmp_path / "values.tsv"]):
        assert cli(*command, "--lake", lake.storage.uri)[0] == 0
    assert f"lake format {version}" in cli("status", "--lake", lake.storage.uri)[1]
    assert Path(lake.report(tmp_path / "report")).exists()
    assert files_of(lake) == before


@pytest.mark.parametrize("version", FORMATS)
def test_a_released_lake_takes_new_runs_and_keeps_its_history(version, tmp_path):
    lake = released(version, tmp_path)
    then = lake.frame("differential_effects")
    now = xl.differential(lake, force=True, **SETTINGS).frame("effects")
    assert_allclose(now.sort_values("feature").estimate, then.sort_values("feature").estimate, atol=1e-5)
    assert (lake.snapshot().number, lake.snapshot().format) == (3, delta.FORMAT_VERSION)

    maintain(lake, ["z-order", "vacuum"], ["runs", "expression", "features"])
    assert_frame_equal(lake.frame("differential_effects", run=2), then)
    vacuum(lake.storage, 0, 1, dry_run=False)
    assert_has_its_values(lake)
    assert lake.verify()
    assert not [path for path in Path(lake.storage.uri).glob("*/*-*.parquet") if not path.name.startswith("part")]
    for table in delta_tables(lake):
        rows = 0 if table == "differential_samples" else len(lake.frame(table))  # the rerun emptied it
        assert len(polars.read_delta(lake.storage.url(table))) == rows


def test_a_rerun_clears_the_tables_that_the_job_no_longer_writes(tmp_path):
    lake = released(1, tmp_path)
    xl.differential(lake, name="other", **SETTINGS)
    assert len(lake.frame("differential_samples")) == 8
    xl.differential(lake, **SETTINGS)
    assert "differential_samples" not in lake.snapshot().tables
    assert polars.read_delta(lake.storage.url("differential_samples")).is_empty()
    assert len(lake.frame("differential_samples", run=2)) == 8
    assert lake.verify()


@pytest.mark.parametrize("step", [1, 4, 9, 11, 16, 24])
def test_a_migration_that_is_killed_is_finished_by_the_next_run(step, tmp_path):
    lake = released(1, tmp_path)
    source = write(tmp_path / "b.tsv", matrix())
    with pytest.raises(Killed), dying_at(step + 4):
        lake.ingest(source)
    assert_has_its_values(lake)
    lake.ingest(source)
    assert lake.verify()
    assert len(polars.read_delta(lake.storage.url("expression"))) == 14


def test_a_value_that_changed_in_format_1_is_found_before_and_after_the_migration(tmp_path):
    lake = released(1, tmp_path)
    path = Path(lake.storage.url(lake.snapshot().files("expression")[0].path))
    flip_bit(path, path.read_bytes().index(stored(lake).to_numpy("float32")[:, 0].tobytes()))
    assert lake.verify().studies == ["a"]
    lake.ingest(write(tmp_path / "b.tsv", matrix()))
    assert lake.verify().studies == ["a"]


def test_format_1_is_recovered_after_deltas_own_vacuum_took_its_files(tmp_path):
    lake = released(1, tmp_path)
    maintain(lake, ["z-order", "vacuum"], ["runs", "expression", "gene_expression", "features"])
    assert lake.verify().studies == ["a"]
    assert lake.verify(repair=True)
    assert_has_its_values(lake)


def test_a_copy_of_format_1_without_its_log_is_refused_and_repaired(tmp_path, refusal):
    lake = released(1, tmp_path)
    shutil.rmtree(lake.storage.url("runs/_delta_log"))
    assert "--repair" in refusal("ingest", lake, write(tmp_path / "b.tsv", matrix()))
    assert lake.verify(repair=True)
    assert_has_its_values(lake)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(xl.Lake(Path(scratch, "lake"), master="none"), Path(scratch))
        archive = FOLDER / f"format-{delta.FORMAT_VERSION}"
        shutil.make_archive(str(archive), "gztar", Path(scratch, "lake"), owner="root", group="root")
