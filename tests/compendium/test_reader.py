import os
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from exprlake.cluster.executors import Executors
from exprlake.compendium import blocks
from exprlake.compendium.reader import Reader, layout_of
from exprlake.compendium.studies import Study
from exprlake.compendium.tables import BLOCK, EXPRESSION
from exprlake.lake.storage import Storage, Writer

SAMPLES, FEATURES = blocks.SAMPLES_PER_FILE + 9, 2 * BLOCK + 77
VALUES = np.random.default_rng(0).normal(8, 2, (SAMPLES, FEATURES)).astype(np.float32)
VALUES[VALUES > 12] = np.nan


def written(folder):
    writer, names = Writer(Storage(str(folder)), "run"), [f"S{i}" for i in range(SAMPLES)]
    files = blocks.write_blocks(writer, EXPRESSION, Study("A", "log2"), names, VALUES, np.arange(FEATURES))
    return Reader.of_files(writer.storage, files, FEATURES)


@pytest.mark.parametrize(
    ("options", "has_index", "direct"),
    [
        ({}, True, True),
        ({"data_page_version": "2.0"}, True, True),
        ({}, False, True),
        ({"data_page_size": 2**20, "write_batch_size": 1024}, False, False),
        ({"compression": "snappy"}, False, False),
        ({"use_dictionary": True}, False, False),
    ],
)
def test_any_rectangle_is_read_however_pages_were_written(tmp_path, monkeypatch, options, has_index, direct):
    monkeypatch.setattr(blocks, "_PARQUET", blocks._PARQUET | options)
    if not direct:
        with pytest.raises(RuntimeError, match="one plain page"):
            written(tmp_path)
        monkeypatch.setattr(blocks, "_require_plain_pages", lambda *_: None)
    reader, generator = written(tmp_path), np.random.default_rng(1)
    if not has_index:  # as in lake format 1
        reader = replace(reader, files=[replace(file, index="") for file in reader.files])
    assert bool(layout_of(reader.storage, reader.files[0]).starts) == direct

    def choices(count):
        picked = generator.integers(0, count, 40)
        return [slice(None), slice(5, count - 3), slice(None, None, -1), slice(0), picked, np.unique(picked)]

    for features in [*choices(FEATURES), slice(BLOCK, 2 * BLOCK), slice(2 * BLOCK, None)]:
        for samples in choices(SAMPLES):
            assert_array_equal(reader.read(features, samples), VALUES[samples][:, features])


def test_reindexing_orders_features_and_fills_absent_ones(tmp_path):
    values = written(tmp_path).reindexed(np.array([2000, -1, 3])).read()
    assert_array_equal(values[:, [0, 2]], VALUES[:, [2000, 3]])
    assert np.isnan(values[:, 1]).all()


def test_narrow_tiles_never_straddle_blocks(tmp_path):
    tiles = written(tmp_path).feature_tiles(4 * SAMPLES * 900)
    assert all(tile.start // BLOCK == (tile.stop - 1) // BLOCK and tile.stop - tile.start <= 900 for tile in tiles)


def test_other_engines_read_the_same_values(tmp_path):
    reader = written(tmp_path)
    path = reader.storage.url(reader.files[0].path)
    expected = VALUES[: blocks.SAMPLES_PER_FILE, BLOCK : 2 * BLOCK]
    assert_array_equal(pl.read_parquet(path).filter(block=1)["values"].to_list(), expected)
    assert_array_equal(np.stack(duckdb.read_parquet(path).filter("block = 1").df()["values"]), expected)


@pytest.fixture
def bytes_read(monkeypatch):
    """The size of each read of values from disk."""
    sizes = []
    preadv = os.preadv
    monkeypatch.setattr(os, "preadv", lambda *arguments: sizes.append(preadv(*arguments)) or sizes[-1])
    return sizes


def test_only_the_strips_of_the_chosen_samples_and_blocks_are_read(tmp_path, bytes_read):
    values = written(tmp_path).read(slice(BLOCK, 2 * BLOCK), np.r_[3:90, 300:380])
    assert values.nbytes <= sum(bytes_read) <= 1.3 * values.nbytes


def test_narrow_tiles_of_a_feature_major_reader_cost_only_their_own_bytes(tmp_path, bytes_read):
    stored = written(tmp_path)
    tile_bytes = 4 * SAMPLES * 70
    reader = stored.feature_major(Writer(stored.storage, "run"), Executors(master="none"), tile_bytes)
    assert sum(bytes_read) == VALUES.nbytes
    bytes_read.clear()
    tiles = [reader.read(tile) for tile in reader.feature_tiles(tile_bytes)]
    assert_array_equal(np.hstack(tiles), VALUES)
    assert (len(tiles), sum(bytes_read)) == (34, VALUES.nbytes)
    assert stored.feature_major(None, None) is stored
