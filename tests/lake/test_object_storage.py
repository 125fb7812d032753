"""A lake on S3, against moto on the loopback address."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_array_equal
from pyarrow import fs

import exprlake as xl
from exprlake.compendium.align import align
from exprlake.compendium.reader import read_together
from exprlake.compendium.selection import select_samples
from exprlake.lake import delta, storage
from tests.builders import matrix, page_text, stored, write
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


@pytest.fixture(scope="module")
def many_studies(store):
    """Forty tiny studies, which share one file, and one of 400 samples; three blocks each."""
    lake = xl.Lake("s3://compendium/many")
    frames = {f"s{number}": matrix(3000, 6, seed=number) for number in range(10, 50)} | {"t": matrix(3000, 400)}
    lake.ingest(frames, scale="log2")
    snapshot = lake.snapshot()
    expected = np.vstack([frame.sort_index().T for frame in frames.values()]).astype(np.float32)
    return align(snapshot, select_samples(snapshot)), expected


@pytest.mark.parametrize(
    ("features", "samples", "count"),
    [(slice(None), slice(None), 2), (slice(1024, 2048), slice(None), 2), (slice(None), slice(60, 120), 3)],
)
def test_values_take_few_requests_no_head_and_few_spare_bytes(store, many_studies, features, samples, count):
    aligned, expected = many_studies
    with store.recording() as requests:
        values = aligned.reader.read(features, samples)
    assert_array_equal(values, expected[samples, features])
    assert [request.method for request in requests] == ["GET"] * count
    assert sum(request.size for request in requests) <= 1.3 * values.nbytes


def test_studies_that_are_read_in_turn_are_fetched_together(store, many_studies):
    aligned, expected = many_studies
    with store.recording() as requests:
        parts = [reader.read(slice(1024)) for reader in read_together([view.reader for view in aligned.views()])]
    assert_array_equal(np.vstack(parts), expected[:, :1024])
    assert len(requests) == 2
    assert sum(request.size for request in requests) <= 1.3 * expected[:, :1024].nbytes


def test_damage_is_named_and_a_lost_log_rebuilt(bucket, tmp_path):
    lake = xl.Lake("s3://compendium/damaged")
    lake.ingest({"a": matrix(), "b": matrix(seed=1)})
    first, second = (bucket.Object(f"damaged/{file.path}") for file in lake.snapshot().files("expression"))
    first.delete()
    second.put(Body=second.get()["Body"].read()[:100])
    for name in "ab":
        with pytest.raises(xl.InputError, match=f"Study {name} is damaged"):
            stored(lake, f"study = '{name}'")
    bucket.Object(f"damaged/runs/_delta_log/{1:020}.json").put(Body=b"")
    assert lake.verify(repair=True).studies == ["a", "b"]


def test_the_delta_library_is_told_the_region_that_arrow_found(store, monkeypatch):
    found = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="eu-north-1")
    monkeypatch.setattr(storage, "_locate", lambda uri: (found, uri.removeprefix("s3://")))
    lake = xl.Lake("s3://compendium/region")
    lake.ingest({"a": matrix()})
    assert delta.open_log(lake.storage, "runs")._storage_options == {"AWS_REGION": "eu-north-1"}
