"""Damage is named and never read past, nothing makes it worse, and doing as the message says mends it."""

import os
import shutil
from pathlib import Path

import pytest
from deltalake import DeltaTable
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.compendium.studies import slot_of
from exprlake.errors import DamageError
from exprlake.lake import storage
from exprlake.lake.layout import Layout
from exprlake.lake.runs import forget_runs
from exprlake.lake.vacuum import vacuum
from tests.builders import files_of, stored, write
from tests.lake.mishaps import HARMS, flip_bit, maintain
from tests.lake.sequences import prepare, run_sequence, small_limits
from tests.lake.test_transaction import NUMBERS, publish


def path_of(lake, table, slot=None):
    return Path(lake.storage.url(lake.snapshot().files(table, slot)[0].path))


def flip_a_value(lake, study):
    (file,) = lake.snapshot().files("expression", slot_of(study))
    flip_bit(lake.storage.url(file.path), Layout.decoded(file.index).starts[0] + 3, bit=2)


@pytest.mark.parametrize("harm", ["flipped", "truncated", "deleted"])
def test_a_damaged_study_is_named_by_every_command_and_ingesting_again_repairs_it(filled, sources, harm, cli, tmp_path):
    uri = filled.storage.uri
    values = stored(filled)
    if harm == "flipped":
        flip_a_value(filled, "b")
    else:
        HARMS[harm](path_of(filled, "expression", slot_of("b")))

    status, _, errors = cli("export", "--lake", uri, "expression", tmp_path / "out.tsv")
    assert (status, "Study b is damaged" in errors, (tmp_path / "out.tsv").exists()) == (2, True, False)
    for command in ("status", "verify"):
        status, said, _ = cli(command, "--lake", uri)
        assert (status, "Study b is damaged" in said, "Study a" in said, "up to date" in said) == (
            2,
            True,
            False,
            False,
        )
    assert stored(filled, "study = 'a'").shape == (30, 6)

    assert filled.ingest(sources).actions == {"a": "unchanged", "b": "repaired"}
    assert_frame_equal(stored(filled), values)
    assert cli("verify", "--lake", uri)[0] == cli("status", "--lake", uri)[0] == 0


def test_a_damaged_result_is_named_and_a_refresh_runs_it_again(filled, cli, tmp_path):
    effects = filled.frame("differential_effects")
    flip_bit(path_of(filled, "differential_effects"))
    with pytest.raises(DamageError, match="differential_effects of analysis 'default' is damaged"):
        filled.frame("differential_effects")
    assert filled.verify().results == ["differential 'default'"]

    pipeline = write(tmp_path / "pipeline.toml", "lake = 'lake'\nanalysis = [{job = 'differential', min_group = 3}]")
    assert "its stored results are damaged" in cli("refresh", pipeline)[1]
    assert_frame_equal(filled.frame("differential_effects"), effects)
    assert filled.verify()


@pytest.mark.parametrize("table", ["studies", "samples", "features", "summaries"])
def test_small_tables_and_caches_are_repaired_with_no_source(filled, table, cli):
    effects = filled.frame("differential_effects")
    flip_bit(path_of(filled, table))
    status, said, _ = cli("verify", "--lake", filled.storage.uri)
    assert (status, f"{table}/_data" in said, "--repair" in said) == (2, True, True)
    assert filled.verify(repair=True)
    assert_frame_equal(
        xl.differential(filled, min_group=3, force=True).frame("effects"), effects.drop(columns="analysis")
    )


def test_part_of_a_large_file_is_checked_as_it_is_read(lake):
    numbers = list(range(storage.CHUNK_BYTES))
    file = publish(lake, numbers).files("numbers")[0]
    assert lake.snapshot().read("numbers", columns=["n"])["n"].to_pylist() == numbers
    flip_bit(lake.storage.url(file.path))
    with pytest.raises(DamageError, match="fails its checksum"):
        lake.snapshot().read("numbers", columns=["n"])


def last_entry(root):
    return max((root / "runs/_delta_log").glob("*.json"))


HISTORY_HARMS = {
    "a copy without the log": lambda root: shutil.rmtree(root / "runs/_delta_log"),
    "a copy without runs": lambda root: shutil.rmtree(root / "runs"),
    "an empty last entry": lambda root: HARMS["emptied"](last_entry(root)),
    "no last entry": lambda root: last_entry(root).unlink(),
    "a junk entry": lambda root: HARMS["junk"](last_entry(root)),
    "no file of a run": lambda root: min((root / "runs/_data").iterdir()).unlink(),
    "a truncated run": lambda root: HARMS["truncated"](min((root / "runs/_data").iterdir())),
}


@pytest.mark.parametrize("harm", HISTORY_HARMS)
def test_a_history_that_is_not_whole_stops_every_command_until_it_is_repaired(filled, sources, harm, refusal, cli):
    values = stored(filled)
    HISTORY_HARMS[harm](Path(filled.storage.uri))
    forget_runs()
    for command, *options in (["status"], ["ingest", sources], ["vacuum", "--keep-days", 0], ["remove", "a"]):
        assert "verify --lake" in refusal(command, filled, *options)
    assert cli("verify", "--lake", filled.storage.uri)[0] == 2

    assert cli("verify", "--lake", filled.storage.uri, "--repair")[0] == 0
    assert filled.snapshot().number == 3
    assert_frame_equal(stored(filled), values)


def test_a_run_that_was_tampered_with_fails_its_checksum(filled):
    DeltaTable(filled.storage.url("runs")).update({"analysis": "'other'"}, predicate="run = 3")
    with pytest.raises(DamageError, match="is not as it was written"):
        filled.snapshot()


def test_a_repair_that_would_lose_a_run_is_refused(filled, refusal):
    root = Path(filled.storage.uri)
    shutil.rmtree(root / "runs")
    (root / "_history/0000000002.parquet").unlink()
    assert "No whole record of run 2" in refusal("verify", filled, "--repair")


def test_a_junk_mark_is_harmless_and_a_tables_own_log_is_rebuilt(filled, cli):
    root = Path(filled.storage.uri)
    HARMS["junk"](root / "_heads")
    assert cli("status", "--lake", root)[0] == 0
    HARMS["junk"](max((root / "expression/_delta_log").glob("*.json")))
    assert [(each.kind, each.name) for each in filled.verify().damage] == [("log", "expression")]
    assert "verify --lake" in cli("vacuum", "--lake", root, "--keep-days", 0)[2]
    assert filled.verify(repair=True)


def test_lost_values_are_taken_back_from_a_compaction(filled):
    values = stored(filled)
    maintain(filled, ["compact"], ["expression"])
    shutil.rmtree(filled.storage.url("expression/_data"))
    assert filled.verify().studies == ["a", "b"]
    assert filled.verify(repair=True)
    assert_frame_equal(stored(filled), values)


def test_what_a_killed_run_wrote_is_kept_for_keep_days(lake):
    publish(lake, [1])
    orphan = storage.Writer(lake.storage, "0" * 12).write(NUMBERS, {"n": [7]}, analysis="b")
    assert vacuum(lake.storage, 7, 1, dry_run=False).files == 0
    assert vacuum(lake.storage, 999_999, 1, dry_run=False).files == 0
    os.utime(lake.storage.url(orphan.path), (0, 0))
    assert vacuum(lake.storage, 7, 1, dry_run=False).files == 1


def test_vacuum_frees_a_disk_on_which_nothing_can_be_written(lake, monkeypatch):
    old = publish(lake, [1]).files("numbers")[0]
    publish(lake, [2])
    create = storage.Storage.create

    def create_if_there_is_room(self, path):
        if lake.storage.exists(old.path):
            raise OSError(28, "No space left on device")
        return create(self, path)

    monkeypatch.setattr(storage.Storage, "create", create_if_there_is_room)
    assert vacuum(lake.storage, 0, 1, dry_run=False).files == 1
    assert lake.snapshot().oldest_readable == 2


def test_files_are_durable_before_the_commit_and_the_commit_before_it_is_reported(lake, monkeypatch):
    publish(lake, [1])
    flushed = []
    monkeypatch.setattr(storage, "synchronise", flushed.append)
    file = publish(lake, [2]).files("numbers")[0]
    commit = flushed.index(lake.storage.url(f"runs/_delta_log/{2:020}.json"))
    assert {lake.storage.url(file.path), lake.storage.url("numbers/_data")} <= set(flushed[:commit])
    assert any("runs/_data/" in path for path in flushed[:commit])


def test_verify_changes_nothing_in_a_whole_lake(filled, cli):
    before = files_of(filled)
    status, said, _ = cli("verify", "--lake", filled.storage.uri, "--repair")
    assert (status, "nothing is damaged" in said, files_of(filled)) == (0, True, before)


def test_random_sequences_of_commands_kills_maintenance_and_damage(tmp_path):
    with small_limits():
        prepare(tmp_path)
        endings = {run_sequence(tmp_path, seed) for seed in range(10)}
    assert {"whole", "named as damaged, then repaired"} <= endings


@pytest.mark.spark
def test_spark_reads_a_local_lake_whatever_its_default_file_system_and_checks_its_pages(spark, tmp_path):
    lake = xl.Lake(tmp_path / "a [b] %20", spark=spark.newSession())
    lake.spark.conf.set("fs.defaultFS", "nosuchscheme:///")
    numbers = list(range(200_000))  # a large file, of which exprlake reads only the footer
    file = publish(lake, numbers).files("numbers")[0]
    assert lake.table("numbers").groupBy().sum("n").first()[0] == sum(numbers)
    flip_bit(lake.storage.url(file.path), 1000)
    with pytest.raises(Exception, match=r"(?i)checksum"):
        lake.table("numbers").groupBy().sum("n").first()
