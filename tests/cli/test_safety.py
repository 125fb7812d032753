"""Commands leave users' files alone, keep secrets, and tidy up when they are stopped."""

import os
import resource
import signal
import stat
from typing import get_args

import pytest
from pyarrow import fs

import exprlake as xl
from exprlake import paths
from exprlake.cli.command import all_commands
from exprlake.compendium.ingest import run as ingest_run
from exprlake.errors import without_secrets
from exprlake.lake import storage
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from exprlake.progress import log
from tests.builders import files_of, matrix, write

SECRET = "not-a-real-secret-4711"


@pytest.fixture
def small(lake, tmp_path):
    lake.ingest(write(tmp_path / "incoming/a.tsv", matrix(400)))
    return lake


@pytest.mark.parametrize("name", ["data/samples.tsv", "data/mine.txt"])
def test_the_demo_leaves_a_users_data_alone(cli, tmp_path, name):
    own = write(tmp_path / name, "mine")
    status, _, errors = cli("demo", tmp_path)
    assert (status, "new folder" in errors) == (2, True)
    assert (own.read_text(), [path for path in tmp_path.rglob("*") if path.is_file()]) == ("mine", [own])


def test_the_demo_leaves_a_users_lake_alone(cli, small, tmp_path):
    before = files_of(small)
    assert cli("demo", tmp_path)[0] == 2
    assert (files_of(small), (tmp_path / "data").exists()) == (before, False)


@pytest.mark.parametrize(
    "uri", [f"http://{SECRET}@127.0.0.1/geo", f"s3://b/l?versionId&X-Amz-Signature={SECRET}", f"ftp://me:{SECRET}@h/"]
)
def test_no_run_stores_or_prints_a_secret(lake, cli, uri, monkeypatch):
    with transaction(lake.storage) as opened:
        run = Run("test", "", {"url": [uri]}, {uri: "1"}, [f"Read {uri}"], [uri], {"from": {"url": uri}})
        opened.publish(run, lambda _: {})
    assert SECRET not in lake.frame("runs").to_csv()

    def talkative(*_):
        log.info("Fetching %s", uri)
        print(uri)
        raise OSError(f"{uri} is gone")

    monkeypatch.setattr(ingest_run, "ingest", talkative)
    status, said, errors = cli("ingest", "--lake", lake.storage.uri, "x.tsv")
    assert (status, said.count("***"), errors.count("***"), SECRET in said + errors) == (2, 1, 2, False)


def test_an_azure_container_is_no_secret():
    uri = "abfss://container@account.dfs.core.windows.net/lake"
    assert without_secrets(uri) == paths.absolute(uri) == uri


def test_an_export_keeps_the_permissions_of_the_file_it_replaces_and_follows_a_link(small, tmp_path):
    private = write(tmp_path / "private.tsv", "old")
    private.chmod(0o600)
    (tmp_path / "link.tsv").symlink_to(private)
    small.export("samples", tmp_path / "link.tsv")
    assert (stat.S_IMODE(private.stat().st_mode), private.read_text()[:5]) == (0o600, "study")
    with pytest.raises(xl.InputError, match="among the lake's own files"):
        small.export("samples", small.storage.url(small.snapshot().files("samples")[0].path))


@pytest.mark.parametrize("ending", ["xlsx", "tsv", "parquet", "h5ad"])
@pytest.mark.parametrize("limit", [1000, 9000])
def test_an_export_at_a_file_size_limit_leaves_the_old_file(small, tmp_path, ending, limit):
    old = write(tmp_path / f"out/values.{ending}", "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        with pytest.raises(xl.InputError, match="cannot be written"):
            small.export("expression", old)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_sigterm_releases_the_lease_and_removes_what_was_written(small, cli, tmp_path, monkeypatch):
    before = files_of(small)
    handler = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(storage, "synchronise", lambda _: None)
    monkeypatch.setattr(storage.Storage, "copy", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    assert cli("ingest", "--lake", small.storage.uri, write(tmp_path / "b.tsv", matrix()))[0] == 143
    assert (files_of(small), signal.getsignal(signal.SIGTERM)) == (before, handler)


@pytest.mark.parametrize("number", ["inf", "nan"])
def test_no_setting_takes_a_number_that_is_not_finite(number):
    checked = 0
    for command in all_commands().values():
        for name, field in command.settings.model_fields.items():
            if float in (field.annotation, *get_args(field.annotation)):
                with pytest.raises(ValueError, match=r"finite|greater|less"):
                    command.settings.__pydantic_validator__.validate_assignment(
                        command.settings.model_construct(), name, number
                    )
                checked += 1
    assert checked > 7


def test_keeping_more_days_than_the_calendar_has(small, cli):
    assert cli("vacuum", "--lake", small.storage.uri, "--keep-days", 1e12)[:2] == (
        0,
        "Removed 0 files (0.0 MB), keeping run 1 onwards.\n",
    )
    assert cli("vacuum", "--lake", small.storage.uri, "--keep-days", "inf")[0] == 2


@pytest.mark.parametrize("uri", ["dbfs:/lake", "dbfs://lake", "/dbfs/lake", "/Volumes/a/b/lake", "file:///Workspace/l"])
def test_a_lake_where_commits_are_unsafe_is_refused(uri, cli, monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "17.3")
    status, _, errors = cli("status", "--lake", uri)
    assert (status, "cannot be on DBFS" in errors) == (2, True)


def test_volumes_is_an_ordinary_folder_away_from_databricks():
    assert xl.Lake("/Volumes/disk/lake").storage.uri == "/Volumes/disk/lake"


def test_a_removed_study_stays_out_of_a_refresh_until_it_is_ingested(small, cli, tmp_path):
    source = write(tmp_path / "incoming/b.tsv", matrix(seed=1))
    pipeline = write(tmp_path / "p.toml", "lake = 'lake'\nsettle_seconds = 0\nsource = [{files = 'incoming'}]")

    def studies_after_refresh():
        assert cli("refresh", pipeline)[0] == 0
        return small.frame("studies")["study"].tolist()

    assert studies_after_refresh() == ["a", "b"]
    small.remove("b")
    assert "Would ingest" not in cli("refresh", pipeline, "--dry-run")[1]
    assert studies_after_refresh() == ["a"]
    write(source, matrix(seed=2))
    assert studies_after_refresh() == ["a"]
    small.ingest(source)
    assert studies_after_refresh() == ["a", "b"]


@pytest.mark.parametrize(
    ("uri", "variables", "options"),
    [
        ("abfss://box@acme.dfs.core.windows.net/lake", {"ACCOUNT_KEY": "k"}, {"account_key": "k"}),
        ("az://box/lake", {"ACCOUNT_NAME": "acme", "SAS_TOKEN": "t"}, {"sas_token": "t"}),
        (
            "abfs://box/lake",
            {"ACCOUNT_NAME": "acme", "TENANT_ID": "a", "CLIENT_ID": "b", "CLIENT_SECRET": "c"},
            {"tenant_id": "a", "client_id": "b", "client_secret": "c"},
        ),
    ],
)
def test_azure_is_given_the_credentials_that_the_delta_library_reads(uri, variables, options, monkeypatch):
    monkeypatch.setattr(fs, "AzureFileSystem", lambda account, **given: (account, given))
    for name, value in variables.items():
        monkeypatch.setenv(f"AZURE_STORAGE_{name}", value)
    assert paths.locate(uri) == (("acme", options), "box/lake")
