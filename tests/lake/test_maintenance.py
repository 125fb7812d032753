"""Whatever a Delta client does to a table without changing its rows, the lake goes on working for all readers."""

import polars
import pytest
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.lake import transaction
from exprlake.lake.runs import forget_runs
from exprlake.lake.vacuum import vacuum
from tests.builders import matrix, stored, write
from tests.lake.mishaps import delta_tables, maintain
from tests.lake.test_transaction import publish


def assert_all_readers_agree(lake):
    for table in delta_tables(lake):
        assert len(polars.read_delta(lake.storage.url(table))) == len(lake.frame(table)), table


def test_compacting_runs_loses_no_run_and_no_study(filled, cli):
    values = stored(filled)
    maintain(filled, ["compact"], ["runs"])
    status, said, _ = cli("status", "--lake", filled.storage.uri)
    assert (status, "3 runs" in said, "2 studies" in said, "up to date" in said) == (0, True, True, True)
    assert cli("vacuum", "--lake", filled.storage.uri)[0] == 0
    assert_frame_equal(stored(filled), values)


def test_compacting_the_values_and_ingesting_again_repeats_no_row(lake, tmp_path):
    lake.ingest(write(tmp_path / "wide.tsv", matrix(3, 600)))
    maintain(lake, ["compact"], ["expression"])
    lake.ingest(write(tmp_path / "small.tsv", matrix(3, 10)))
    assert len(polars.read_delta(lake.storage.url("expression"))) == 610


def test_every_table_survives_all_maintenance_and_a_vacuum_with_no_retention(filled, tmp_path):
    values = stored(filled)
    effects = filled.frame("differential_effects")
    maintain(filled, ["compact", "z-order", "checkpoint", "vacuum"])
    forget_runs()

    assert_frame_equal(stored(filled), values)
    assert_frame_equal(filled.frame("differential_effects"), effects)
    assert stored(filled, run=1).shape == (30, 6)
    assert filled.verify()
    filled.ingest(write(tmp_path / "c.tsv", matrix(seed=5)))
    filled.remove("a")
    xl.differential(filled, min_group=3)
    vacuum(filled.storage, 0, 1, dry_run=False)
    assert_all_readers_agree(filled)
    assert filled.verify()


@pytest.mark.parametrize("name", ["a b/ü%20", "plain"])
def test_regrouped_files_are_replaced_whatever_their_folders_are_called(lake, name):
    publish(lake, [1], name)
    maintain(lake, ["z-order", "vacuum"], ["numbers"])
    publish(lake, [2], name)
    assert polars.read_delta(lake.storage.url("numbers"))["n"].to_list() == [2]


def test_the_files_of_runs_are_merged_so_that_few_need_reading(lake, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_SMALL_RUN_FILES", 4)
    for number in range(9):
        publish(lake, [number])
    vacuum(lake.storage, 0, 9, dry_run=False)
    assert len(lake.storage.listing("runs/_data")) == 3
    assert [lake.frame("numbers", run=run).n[0] for run in (1, 5, 9)] == [0, 4, 8]
    assert sorted(polars.read_delta(lake.storage.url("runs"))["run"]) == list(range(1, 10))
