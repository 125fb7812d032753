"""The index of sketches, beside a comparison of every two studies."""

import itertools

import numpy as np
import pytest

from exprlake.stats import specimen_index
from exprlake.stats.specimen_index import SKETCH_BITS, SketchIndex, sketch
from exprlake.stats.specimens import MatchRule, matching_pairs, unit_profiles

RULE = MatchRule(0.95, 0.3)
SAMPLES = 20


@pytest.fixture(params=["all pairs", "sorted windows"])
def either_search(request, monkeypatch):
    if request.param == "sorted windows":
        monkeypatch.setattr(specimen_index, "MAX_EXHAUSTIVE", 0)


def tumours(studies, generator):
    """Studies by samples by genes, with six programmes that make unrelated samples alike."""
    loadings_kg = generator.normal(0, 0.35, (6, SKETCH_BITS))
    noise_dsg = generator.normal(size=(studies, SAMPLES, SKETCH_BITS))
    return (generator.normal(size=(studies, SAMPLES, 6)) @ loadings_kg + noise_dsg).astype(np.float32)


def index_of(sketches, new_d=None):
    studies = len(sketches) // SAMPLES
    new_d = np.ones(studies, bool) if new_d is None else new_d
    return SketchIndex(sketches, np.arange(studies + 1) * SAMPLES, np.arange(studies), np.ones(studies), new_d, RULE)


def candidates(values_dsg, new_d=None):
    index = index_of(sketch(np.concatenate([unit_profiles(values_sg) for values_sg in values_dsg])), new_d)
    return index.candidates([index.search(task) for task in index.tasks])


@pytest.mark.parametrize("seed", range(3))
def test_every_pair_of_studies_that_brute_force_matches_is_put_forward(seed, either_search):
    generator = np.random.default_rng(seed)
    values_dsg = tumours(40, generator)
    for number, (shared, noise) in enumerate([(1, 0.3), (1, 0.6), (3, 0.9), (8, 1.1)]):
        copies_sg = values_dsg[number, :shared] + generator.normal(0, noise, (shared, SKETCH_BITS))
        values_dsg[number + 20, :shared] = copies_sg
    profiles = [unit_profiles(values_sg) for values_sg in values_dsg]

    matched = {
        (a, b)
        for a, b in itertools.combinations(range(40), 2)
        if len(matching_pairs(profiles[a] @ profiles[b].T, RULE, same_study=False).row)
    }
    put_forward = candidates(values_dsg)
    assert matched == {(0, 20), (1, 21), (2, 22), (3, 23)}
    assert matched <= put_forward
    assert len(put_forward) < 40  # of 780


def test_pairs_of_two_old_studies_are_not_sought_again(either_search):
    values_dsg = tumours(10, np.random.default_rng(0))
    values_dsg[1, 0] = values_dsg[0, 0]
    values_dsg[9, 5] = values_dsg[2, 5]
    put_forward = candidates(values_dsg, new_d=np.arange(10) == 9)
    assert (2, 9) in put_forward
    assert all(9 in pair for pair in put_forward)


def test_a_specimen_in_more_studies_than_are_followed_still_links_them_all(either_search):
    generator = np.random.default_rng(0)
    studies = 3 * specimen_index.NEAREST_STUDIES
    values_dsg = tumours(studies, generator)
    values_dsg[:, 0] = values_dsg[0, 0] + generator.normal(0, 0.1, (studies, SKETCH_BITS))
    linked = {0}
    pairs = candidates(values_dsg)
    for _ in range(studies):
        linked |= {study for pair in pairs if linked.intersection(pair) for study in pair}
    assert linked == set(range(studies))


def test_ten_times_the_samples_take_ten_times_the_comparisons():
    few, many = (index_of(np.ones((samples, SKETCH_BITS // 64), np.uint64)) for samples in (10_000, 100_000))
    assert many.comparisons == 10 * few.comparisons
