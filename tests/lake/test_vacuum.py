import os
import shutil
from pathlib import Path

import pandas as pd
import polars
import pytest

import exprlake as xl
from exprlake.lake.transaction import transaction
from exprlake.lake.vacuum import vacuum
from tests.builders import files_of, matrix, stored, write
from tests.lake.test_transaction import NUMBERS, publish


def test_kept_runs_stay_readable_and_older_ones_say_so(lake):
    for number in range(4):
        publish(lake, [number])
    before = files_of(lake)
    assert vacuum(lake.storage, 7, 1, dry_run=False).files == 0
    assert vacuum(lake.storage, 0, 2, dry_run=True).files == 2
    assert files_of(lake) == before

    assert vacuum(lake.storage, 0, 2, dry_run=False).oldest_run == 3
    assert lake.frame("numbers", run=3).n.tolist() == [2]
    assert polars.read_delta(lake.storage.url("numbers"))["n"].to_list() == [3]
    with pytest.raises(xl.InputError, match="Run 2 was vacuumed"):
        lake.frame("numbers", run=2)


def test_a_running_job_keeps_what_it_reads_and_writes_until_its_lease_lapses(lake):
    publish(lake, [1])
    foreign = write(Path(lake.storage.url("numbers/mine.parquet")), "not ours")
    with transaction(lake.storage) as running:
        unpublished = running.writer.write(NUMBERS, {"n": [7]}, analysis="b")
        publish(lake, [2])
        assert vacuum(lake.storage, 0, 1, dry_run=False).files == 0
        assert running.snapshot.frame("numbers").n.tolist() == [1]

        os.utime(next(Path(lake.storage.url("_running")).iterdir()), (0, 0))
        assert vacuum(lake.storage, 0, 1, dry_run=False).files == 2
        assert not lake.storage.exists(unpublished.path)
    assert foreign.exists()


def test_a_removed_study_stays_while_a_result_rests_on_it(lake, tmp_path, cli):
    files = [write(tmp_path / f"{name}.tsv", matrix(seed=seed)) for seed, name in enumerate("ab")]
    sheet = pd.DataFrame(
        {"study": list("aaaaaabbbbbb"), "sample": [*matrix()] * 2, "disease": ["cancer", "normal"] * 6}
    )
    lake.ingest(files, samples=write(tmp_path / "samples.tsv", sheet))
    xl.differential(lake, min_group=3, permutations=0)
    assert cli("remove", "--lake", lake.storage.uri, "b")[0] == 0
    assert "stale: 1 study gone (b)" in cli("status", "--lake", lake.storage.uri)[1]
    assert (stored(lake).shape, set(lake.frame("annotations").study)) == ((30, 6), {"a"})

    vacuum(lake.storage, 0, 1, dry_run=False)
    assert sum(len(trace["x"]) for trace in lake.result("differential").figures.profile().data[:2]) == 12
    xl.differential(lake, min_group=3, permutations=0)
    vacuum(lake.storage, 0, 1, dry_run=False)
    assert len(list(Path(lake.storage.url("expression/_data")).glob("*.parquet"))) == 1
    assert "Did you mean 'a'" in cli("remove", "--lake", lake.storage.uri, "A")[2]


def test_a_users_own_table_and_copies_inside_the_lake_are_left_alone(lake):
    publish(lake, [1])
    shutil.copytree(lake.storage.url("numbers/_data"), lake.storage.url("backup/_data"))
    polars.DataFrame({"x": [1]}).write_delta(lake.storage.url("mine"))
    publish(lake, [2])
    assert vacuum(lake.storage, 0, 1, dry_run=False).files == 1
    assert len(lake.storage.listing("backup/_data")) == len(polars.read_delta(lake.storage.url("mine"))) == 1
