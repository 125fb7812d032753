"""Recognising one specimen in two samples, from values centred within study.

The rule (``matching_pairs``) looks at the correlations between two studies and at nothing else. Correlating
every study with every other would cost the square of the samples, so each sample is first reduced to a sketch of
sign bits, and an index of those (``candidate_studies``) names the few pairs of studies worth comparing.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from exprlake.stats.centring import centre
from exprlake.stats.jit import kernel, leaf
from exprlake.stats.streams import stream

MIN_SHARED_GENES = 100
CHANCE_CORRELATION = 0.4
"""Rivals that correlate less than this are no measure of how unusual a match is."""
SURE_ALONE = 0.8
"""Among millions of pairs a few stand out by chance, so two studies' only pair must correlate this well."""
MIN_WITHIN_STUDY = 0.9
"""Samples of one batch or patient are alike too, so within a study a pair that stands out needs this much."""
OVERLAP_PAIRS = 5
"""Studies with this many pairs do share patients, and their other pairs need only two thirds of the lead."""
SMALL_STUDY = 10
"""With fewer samples, a study's means are too rough for any but a sure match."""
MAX_PROFILE_CORRELATION = 0.8
"""A flat or failed sample, once centred, is just its study's mean profile, and so resembles every other such."""

SKETCH_BITS = 1024
INDEX_TABLES = 512
BITS_PER_KEY = 20
"""With these, a pair that correlates at 0.8 shares a key 99 times in 100, and an unrelated pair once in 2,000."""
SKETCH_MARGIN = 0.15
"""How far, in Fisher's z, a sketch may understate a correlation or a lead and still be followed up."""


@dataclass(frozen=True)
class MatchRule:
    """When two samples are one specimen."""

    min_correlation: float
    """From this correlation on, they are near copies."""
    min_lead: float
    """Below it, their Fisher z must beat that of every rival pair by this much."""


class Matches(NamedTuple):
    """Pairs of samples, as places in a matrix of correlations."""

    row: np.ndarray
    column: np.ndarray
    correlation: np.ndarray
    runner_up: np.ndarray
    """The best correlation that either has with another sample of the other's study."""
    stands_out: np.ndarray


def unit_profiles(values_sg: np.ndarray) -> np.ndarray:
    """One study's samples, centred by gene and scaled so that their products are correlations.

    Gaps take the gene's mean. A sample that says nothing of its specimen becomes all zero: one that is flat,
    has under ``MIN_SHARED_GENES`` values, or differs from its study only in range.
    """
    enough = np.count_nonzero(~np.isnan(values_sg), axis=1) >= MIN_SHARED_GENES
    usable = enough & varies(values_sg)
    profiles_sg = np.zeros(values_sg.shape, np.float32)
    if usable.sum() < 3:
        return profiles_sg

    centred_sg = values_sg[usable]
    mean_g, _ = centre(centred_sg)
    centred_sg = _to_unit_length(centred_sg)
    mean_profile_g = _to_unit_length(np.nan_to_num(mean_g - np.nanmean(mean_g))[None].astype(np.float32))[0]
    centred_sg[np.abs(centred_sg @ mean_profile_g) > MAX_PROFILE_CORRELATION] = 0
    profiles_sg[usable] = centred_sg
    return profiles_sg


def varies(values_sg: np.ndarray) -> np.ndarray:
    """Which samples have more than one value."""
    return np.fmax.reduce(values_sg, axis=1) > np.fmin.reduce(values_sg, axis=1)


def _to_unit_length(rows: np.ndarray) -> np.ndarray:
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("sg,sg->s", rows, rows))
    rows *= np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-4)[:, None]
    return rows


def matching_pairs(correlations: np.ndarray, rule: MatchRule, same_study: bool) -> Matches:
    """The pairs that are one specimen, from the correlations of one study's samples with another's.

    One specimen on two platforms correlates far below any fixed limit, but still stands out from its rivals.
    Where rows and columns are the same samples, the diagonal must be NaN.
    """
    r = np.clip(np.nan_to_num(correlations, nan=-1.0), -1, 1)
    relaxed_lead = rule.min_lead * 2 / 3
    weakest = np.tanh(np.arctanh(CHANCE_CORRELATION) + relaxed_lead)
    row, column = np.nonzero(r >= min(weakest, rule.min_correlation))
    correlation = r[row, column]
    runner_up = np.maximum(_best_other(r, row, correlation), _best_other(r.T, column, correlation))
    lead = fisher_z(correlation) - fisher_z(np.maximum(runner_up, CHANCE_CORRELATION))

    stands_out = lead >= rule.min_lead
    is_small = min(r.shape) < SMALL_STUDY
    if same_study:
        stands_out &= (correlation >= MIN_WITHIN_STUDY) & (not is_small)
    elif is_small or stands_out.sum() == 1:
        stands_out &= correlation >= SURE_ALONE
    elif stands_out.sum() >= OVERLAP_PAIRS:
        stands_out = lead >= relaxed_lead

    near_copy = (correlation >= rule.min_correlation) & (not is_small)
    kept = near_copy | stands_out
    return Matches(row[kept], column[kept], correlation[kept], runner_up[kept], stands_out[kept])


def _best_other(r: np.ndarray, row: np.ndarray, own: np.ndarray) -> np.ndarray:
    """For cells with these rows and values, the largest other cell of the row."""
    second, best = np.partition(r, -2, axis=1)[:, -2:].T
    return np.where(own < best[row], best[row], second[row])


def fisher_z(r: np.ndarray | float) -> np.ndarray:
    """Fisher's transform, kept finite."""
    return np.arctanh(np.clip(r, -0.9999, 0.9999))


def sketch(profiles_sg: np.ndarray) -> np.ndarray:
    """The signs of a fixed random rotation of each profile of ``SKETCH_BITS`` genes, as 64-bit words.

    Two sketches differ in a share ``arccos(r) / pi`` of their bits (Charikar 2002).
    """
    signs_g, half = _rotation()
    squares = (profiles_sg * signs_g).reshape(len(profiles_sg), len(half), len(half))
    rotated = half @ squares @ half  # a Hadamard transform, as the Kronecker product of two small ones
    return np.packbits(rotated.reshape(len(profiles_sg), -1) > 0, axis=1).view(np.uint64)


@cache
def _rotation() -> tuple[np.ndarray, np.ndarray]:
    signs_g = stream(0, "specimen sketch").choice(np.array([-1, 1], np.float32), SKETCH_BITS)
    return signs_g, hadamard(int(np.sqrt(SKETCH_BITS)), np.float32)


def candidate_studies(
    sketches: np.ndarray,
    starts_d: np.ndarray,
    source_d: np.ndarray,
    coverage_d: np.ndarray,
    new_d: np.ndarray,
    rule: MatchRule,
) -> set[tuple[int, int]]:
    """The pairs of studies that may share a specimen, by locality-sensitive hashing of the sketches.

    Parameters
    ----------
    sketches : (samples, words)
        From ``sketch``, on one panel of genes, study after study. A sketch of zeros is passed over.
    starts_d : (studies + 1,)
        Where each study's samples begin, and where the last ends.
    source_d : (studies,)
        Equal for the parts of one large study.
    coverage_d : (studies,)
        The share of the panel that each study measures. Missing genes weaken a correlation of sketches.
    new_d : (studies,)
        Only pairs with at least one of these studies are sought.

    Returns
    -------
    Pairs of study numbers, the lower first. A study may be paired with itself.
    """
    near_copy = fisher_z(min(rule.min_correlation, MIN_WITHIN_STUDY)) - SKETCH_MARGIN
    weakest = fisher_z(CHANCE_CORRELATION) + rule.min_lead - SKETCH_MARGIN
    limits = np.array([near_copy, fisher_z(SURE_ALONE) - SKETCH_MARGIN, weakest, rule.min_lead - SKETCH_MARGIN])
    study_s = np.repeat(np.arange(len(new_d)), np.diff(starts_d))
    usable_s = sketches.any(axis=1)
    indexed = np.flatnonzero(usable_s & new_d[study_s])
    others = np.flatnonzero(usable_s & ~new_d[study_s])
    strength_d = np.sqrt(coverage_d)
    pairs = _search(sketches, indexed, others, *_key_masks(), study_s, starts_d, source_d, strength_d, limits)
    return {divmod(int(pair), len(new_d)) for pair in pairs}


@cache
def _key_masks() -> tuple[np.ndarray, np.ndarray]:
    """For each table, two words of the sketch and the bits of each that make its key."""
    generator = stream(0, "specimen index")
    words = np.argsort(generator.random((INDEX_TABLES, SKETCH_BITS // 64)))[:, :2].copy()
    bits = np.argsort(generator.random((INDEX_TABLES, 2, 64)))[..., : BITS_PER_KEY // 2].astype(np.uint64)
    return words, np.bitwise_or.reduce(np.uint64(1) << bits, axis=-1)


@kernel
def _search(
    sketches: np.ndarray,
    indexed: np.ndarray,
    others: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
    study_s: np.ndarray,
    starts_d: np.ndarray,
    source_d: np.ndarray,
    strength_d: np.ndarray,
    limits: np.ndarray,
) -> list[int]:
    """Each table chains the indexed samples by key. A sample meets those before it that have its key."""
    samples = np.concatenate((indexed, others))
    by_word = sketches[samples].T.copy()
    slot_bits = max(4, int(np.log2(len(indexed) + 1)) + 2)
    latest = np.empty(1 << slot_bits, np.int32)
    earlier = np.empty(len(indexed), np.int32)
    keys = np.empty(len(samples), np.uint64)
    judged = {-1: False}
    max_distance = SKETCH_BITS * np.arccos(np.tanh(min(limits[0], limits[2])) * strength_d.min() ** 2) / np.pi

    for table in range(len(words)):
        first = by_word[words[table, 0]]
        second = by_word[words[table, 1]]
        for i in range(len(samples)):
            keys[i] = _mixed(_mixed(first[i] & masks[table, 0]) ^ (second[i] & masks[table, 1]))
        latest[:] = -1
        for i in range(len(samples)):
            slot = keys[i] >> np.uint64(64 - slot_bits)
            j = latest[slot]
            if i < len(indexed):
                earlier[i] = j
                latest[slot] = i
            while j >= 0:
                if keys[j] == keys[i] and _distance(sketches, samples[i], samples[j]) <= max_distance:
                    _judge(sketches, samples[i], samples[j], study_s, starts_d, source_d, strength_d, limits, judged)
                j = earlier[j]
    return [pair for pair, is_candidate in judged.items() if is_candidate]


@kernel
def _judge(
    sketches: np.ndarray,
    one: int,
    other: int,
    study_s: np.ndarray,
    starts_d: np.ndarray,
    source_d: np.ndarray,
    strength_d: np.ndarray,
    limits: np.ndarray,
    judged: dict[int, bool],
) -> None:
    """Apply a lenient form of the rule to two samples that met, and record the verdict on their studies."""
    near_copy, sure, weakest, lead = limits
    a = study_s[one]
    b = study_s[other]
    strength = strength_d[a] * strength_d[b]
    z = _estimated_z(_distance(sketches, one, other), strength)
    pair = min(a, b) * len(source_d) + max(a, b)
    if z >= near_copy:
        judged[pair] = True
        return
    if z < weakest or source_d[a] == source_d[b] or judged.get(pair, False):
        return
    rows = (starts_d[a], starts_d[a + 1])
    columns = (starts_d[b], starts_d[b + 1])
    if not _leads(sketches, one, other, rows, columns, z - lead, strength):
        return
    if z >= sure:
        judged[pair] = True
    elif pair not in judged:
        # A weak match counts only beside another.
        matches = 0
        for row in range(*rows):
            for column in range(*columns):
                z = _estimated_z(_distance(sketches, row, column), strength)
                matches += z >= weakest and _leads(sketches, row, column, rows, columns, z - lead, strength)
        judged[pair] = matches >= 2


@leaf
def _leads(
    sketches: np.ndarray,
    one: int,
    other: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
    max_rival_z: float,
    strength: float,
) -> bool:
    """Whether neither sample reaches ``max_rival_z`` with any further sample of the other's study."""
    min_distance = SKETCH_BITS * np.arccos(np.tanh(max_rival_z) * strength) / np.pi
    for column in range(*columns):
        if column != other and _distance(sketches, one, column) < min_distance:
            return False
    for row in range(*rows):  # noqa: SIM110  # Numba has no generator expressions
        if row != one and _distance(sketches, row, other) < min_distance:
            return False
    return True


@leaf
def _estimated_z(distance: int, strength: float) -> float:
    r = np.cos(np.pi * distance / SKETCH_BITS) / strength
    return np.arctanh(min(max(r, 0.0), 0.9999))


@leaf
def _distance(sketches: np.ndarray, one: int, other: int) -> int:
    """In how many bits two sketches differ. The compiler knows this way of counting as one instruction."""
    total = np.uint64(0)
    for word in range(SKETCH_BITS // 64):
        x = sketches[one, word] ^ sketches[other, word]
        x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
        x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
        x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        total += (x * np.uint64(0x0101010101010101)) >> np.uint64(56)
    return int(total)


@leaf
def _mixed(x: np.uint64) -> np.uint64:
    x *= np.uint64(0x9E3779B97F4A7C15)
    return x ^ (x >> np.uint64(32))
