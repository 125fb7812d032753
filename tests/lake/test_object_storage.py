"""A lake on S3, against moto on the loopback address."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars
import pytest

import exprlake as xl
from tests.builders import matrix, page_text, write
from tests.object_store import SECRET, object_store
from tests.servers import LOOPBACK


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with object_store(tmp_path_factory.mktemp("s3")) as started:
        yield started


@pytest.fixture
def bucket(store):
    return store.bucket


def test_ingest_a_job_export_and_vacuum(bucket, tmp_path, cli):
    values = matrix(40, 12)
    sheet = pd.DataFrame({"sample": values.columns, "disease": ["cancer", "normal"] * 6})
    bucket.upload_file(write(tmp_path / "a.tsv", values), "incoming/a.tsv")
    said = ""
    for lake in ("s3://compendium/lake", tmp_path / "lake"):
        for command in (
            ["ingest", "s3://compendium/incoming", "--samples", write(tmp_path / "samples.tsv", sheet)],
            ["differential", "--min-group", 3, "--permutations", 20],
            ["differential", "--min-group", 3, "--permutations", 30],
            ["vacuum", "--keep-days", 0],
            ["export", "differential_effects", f"{lake}-effects.tsv"],
            ["report", "--output", tmp_path / "report"],
        ):
            status, *texts = cli(*command, "--lake", lake)
            said += "".join(texts)
            assert status == 0, texts

    exported = bucket.Object("lake-effects.tsv").get()["Body"].read()
    assert exported == (tmp_path / "lake-effects.tsv").read_bytes()
    assert len(polars.read_delta("s3://compendium/lake/differential_effects")) == 40
    assert sum(x.key.endswith(".parquet") for x in bucket.objects.filter(Prefix="lake/differential_effects/")) == 1
    pages = "".join(page_text(path) for path in (tmp_path / "report").glob("*.html"))
    assert '"G39"' in pages  # a table's cell, so the packed data are among what is searched
    assert SECRET not in said + pages + xl.Lake("s3://compendium/lake").frame("runs").to_csv()


def test_racing_ingests_all_land(bucket, tmp_path):
    lake = xl.Lake("s3a://compendium/race")
    files = [write(tmp_path / f"study{n}.tsv", matrix(seed=n)) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        runs = sorted(report.run for report in pool.map(lake.ingest, files))
    assert runs == [1, 2, 3, 4]
    assert len(lake.frame("samples")) == len(polars.read_delta("s3://compendium/race/samples")) == 24


@pytest.mark.parametrize("uri", [f"s3://key:{SECRET}@{LOOPBACK}/lake", f"abfs://{LOOPBACK}/lake?sig={SECRET}"])
def test_credentials_in_a_uri_are_refused_and_not_repeated(cli, uri, tmp_path):
    for arguments in (["status", "--lake", uri], ["ingest", "--lake", tmp_path, uri], ["status", "--lake", "x", uri]):
        status, _, errors = cli(*arguments)
        assert (status, SECRET in errors) == (2, False)
