import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars
import pytest
from deltalake import DeltaTable

from exprlake import InputError, Lake
from exprlake.analyses.job import result_table
from exprlake.lake import delta
from exprlake.lake import transaction as transactions
from exprlake.lake.runs import Run
from exprlake.lake.schema import Column
from exprlake.lake.transaction import transaction
from tests.builders import files_of, matrix, write

NUMBERS = result_table("numbers", "", Column("n", "long", ""))


def publish(lake, numbers, analysis="a", table=NUMBERS):
    with transaction(lake.storage) as opened:
        file = opened.writer.write(table, {"n": numbers, "m": numbers}, analysis=analysis)
        return opened.publish(Run("test"), lambda _: {table.name: {analysis: [file]}})


def as_others_see(lake, table="numbers", **version):
    return polars.read_delta(lake.storage.url(table), **version).to_pandas()


def test_a_run_replaces_its_slot_and_earlier_runs_stay_readable(lake):
    publish(lake, [1])
    publish(lake, [2], "b")
    publish(lake, [3])
    assert sorted(lake.frame("numbers").n) == sorted(as_others_see(lake).n) == [2, 3]
    assert sorted(lake.frame("numbers", run=2).n) == sorted(as_others_see(lake, version=2).n) == [1, 2]
    assert sorted(as_others_see(lake, "runs").run) == [1, 2, 3]


def test_a_failed_run_leaves_nothing(lake):
    publish(lake, [1])
    before = files_of(lake)
    with pytest.raises(ZeroDivisionError), transaction(lake.storage) as opened:
        opened.writer.write(NUMBERS, {"n": [2]}, analysis="a")
        opened.publish(Run("test"), lambda _: 1 / 0)
    assert files_of(lake) == before


def test_any_later_command_finishes_the_heads(lake, cli, monkeypatch):
    publish(lake, [1])
    with monkeypatch.context() as patch:
        patch.setattr(transactions, "update_heads", lambda _: None)
        publish(lake, [2])
    assert (list(lake.frame("numbers").n), list(as_others_see(lake).n)) == ([2], [1])
    cli("status", "--lake", lake.storage.uri)
    assert list(as_others_see(lake).n) == [2]


def test_a_copy_made_of_hard_links_goes_its_own_way(lake, tmp_path):
    publish(lake, [1])
    copy = Lake(shutil.copytree(lake.storage.uri, tmp_path / "copy", copy_function=os.link))
    publish(lake, [2])
    publish(copy, [3])
    assert (list(as_others_see(lake).n), list(as_others_see(copy).n)) == ([2], [3])


def test_racing_writers_all_land_once(lake):
    with ThreadPoolExecutor(6) as pool:
        numbers = list(pool.map(lambda n: publish(lake, [n], f"a{n}").number, range(12)))
    assert sorted(numbers) == list(range(1, 13))
    assert sorted(lake.frame("numbers").n) == sorted(as_others_see(lake).n) == list(range(12))


def test_a_new_column_keeps_the_other_slots(lake):
    publish(lake, [1])
    publish(lake, [2], "b", result_table("numbers", "", Column("n", "long", ""), Column("m", "long", "")))
    for seen in (lake.frame("numbers"), as_others_see(lake)):
        assert seen.sort_values("n").m.fillna(0).tolist() == [0, 2]


def test_a_newer_format_is_refused_by_name(lake):
    publish(lake, [1])
    log = DeltaTable(lake.storage.url("runs"))
    log.alter.set_table_properties({delta.FORMAT_KEY: "7"}, raise_if_not_exists=False)
    with pytest.raises(InputError, match="lake format 7"):
        lake.snapshot()


def test_every_table_is_plain_delta_whatever_the_names(lake, tmp_path):
    name = "a/b ü=1%20'"
    lake.ingest(write(tmp_path / "x.tsv", matrix()), study=name, samples=write(tmp_path / "s.csv", "sample,age\nS0,1"))
    for table in (path.parent.name for path in Path(lake.storage.uri).glob("*/_delta_log")):
        assert len(as_others_see(lake, table)) == len(lake.frame(table)) > 0
        assert DeltaTable(lake.storage.url(table)).protocol().min_reader_version == 1
    assert set(as_others_see(lake, "expression").study) == {name}
    assert json.loads(lake.frame("runs").settings[0])["study"] == name
