"""The cache of study summaries."""

from typing import NamedTuple

import numpy as np
import pytest

from exprlake.compendium.align import align
from exprlake.compendium.selection import select_samples
from exprlake.compendium.summaries import SummaryCache, SummaryKind, content_hash
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from tests.builders import files_of, matrix, stored


class Means(NamedTuple):
    mean_g: np.ndarray
    samples: int


MEANS = SummaryKind("means", Means)


def shifted_means(view, shift):
    values_sg = view.reader.read()
    return Means(values_sg.mean(axis=0) + (shift or 0), len(values_sg))


def summarise(lake, owner="test", where=None, **options):
    with transaction(lake.storage) as opened:
        views = align(opened.snapshot, select_samples(opened.snapshot, where)).views()
        cache = SummaryCache(opened.snapshot, lake.executors, opened.writer, owner)
        summaries = cache.summarise(MEANS, shifted_means, views, "Averaging", **options)
        opened.publish(Run("test"), lambda _: cache.changes())
    return views, summaries


@pytest.fixture
def two_studies(lake):
    lake.ingest({"a": matrix(["G1", "G2", "G3"], 4, seed=1), "b": matrix(["G0", "G2"], 5, seed=2)}, scale="log2")
    return lake


def test_summaries_are_on_each_studys_own_features(two_studies):
    views, summaries = summarise(two_studies)
    for view, summary in zip(views, summaries.load(), strict=True):
        expected = stored(two_studies, f"study = '{view.study}'").mean(axis=1).reindex(["G0", "G1", "G2", "G3"])
        np.testing.assert_allclose(view.on_common_features(summary.mean_g), expected, rtol=1e-6)
    assert [summary.samples for summary in summaries.load()] == [4, 5]


def test_a_new_study_costs_one_summary_though_it_brings_new_genes(two_studies):
    _, first = summarise(two_studies)
    two_studies.ingest({"c": matrix(["A", "G2"], 3, seed=3)}, scale="log2")
    _, second = summarise(two_studies)
    assert (first.computed, second.computed) == (2, 1)
    np.testing.assert_equal(second.load()[:2], first.load())


@pytest.mark.parametrize(
    ("change", "computed"),
    [({}, 0), ({"arguments": [None, 1]}, 1), ({"settings": {"k": 2}}, 2), ({"where": "sample <> 'S4'"}, 1)],
)
def test_only_what_changed_is_computed_again(two_studies, change, computed):
    summarise(two_studies)
    assert summarise(two_studies, owner="other", **change)[1].computed == computed


def test_an_analysis_drops_its_outgrown_summaries_and_leaves_those_of_others(two_studies):
    summarise(two_studies, owner="other", settings=0)
    for setting in (1, 2, 3):
        summarise(two_studies, settings=setting)
    assert len(two_studies.snapshot().files("summaries")) == 2
    assert summarise(two_studies, owner="other", settings=0)[1].computed == 0


def test_a_query_writes_nothing(two_studies):
    before, snapshot = files_of(two_studies), two_studies.snapshot()
    views = align(snapshot, select_samples(snapshot)).views()
    summaries = SummaryCache(snapshot, two_studies.executors, None).summarise(MEANS, shifted_means, views, "Averaging")
    assert [summary.samples for summary in summaries.load()] == [4, 5]
    assert files_of(two_studies) == before


def test_fingerprints_tell_shapes_types_and_nesting_apart():
    values = [np.zeros(4), np.zeros((2, 2)), np.zeros(8, np.float32), [[1], 2], [[1, 2]], "1", 1, None]
    assert len(set(map(content_hash, values))) == len(values)
