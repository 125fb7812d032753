"""Naming the pairs of studies that may share a specimen, at a cost that is linear in the samples.

Each sample is reduced to a sketch of sign bits. Its nearest neighbours among the sketches are put to a lenient form
of the rule in ``stats.specimens``. A few new samples are compared with all others. Many are sorted by random bytes of
their sketches, again and again, and compared with those that land beside them (Charikar 2002). Either way a sample's
work has a bound, however much the compendium's tumours resemble one another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.specimens import CHANCE_CORRELATION, MIN_WITHIN_STUDY, SURE_ALONE, MatchRule, fisher_z
from exprlake.stats.streams import stream

SKETCH_BITS = 1024
SKETCH_MARGIN = 0.15
"""How far, in Fisher's z, a sketch may understate a correlation or a lead and still be followed up."""
SORTS = 192
WINDOW = 32
"""In each sorted order, a sample is compared with so many before it and so many after."""
MAX_EXHAUSTIVE = SORTS * WINDOW
"""Up to so many new samples, comparing each with all others costs no more than sorting does."""
NEAREST_STUDIES = 16
"""A search follows up each sample's best match in this many studies."""
TASKS = 8
_SAMPLES_AT_ONCE = 2048
_SAMPLE_BITS = 32
"""A neighbour is one integer: its distance, and below that so many bits for its number. The nearest sorts first."""
_SAMPLE_MASK = 2**_SAMPLE_BITS - 1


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


class Leads(NamedTuple):
    """Pairs of samples that pass the lenient rule, the lower number first."""

    sure: np.ndarray
    """(pairs, 2): those that would count alone."""
    weak: np.ndarray
    """(pairs, 2): those that count only beside another pair of the same two studies."""


class _Limits(NamedTuple):
    """The lenient rule, in Fisher's z."""

    near_copy: float
    sure: float
    weakest: float
    lead: float


@dataclass(frozen=True)
class SketchIndex:
    """Studies sketched on one panel of genes. Run ``search`` on each of the ``tasks``, and then ``candidates``."""

    sketches: np.ndarray
    """(samples, words), from ``sketch``, study after study. A sketch of zeros is passed over."""
    starts_d: np.ndarray
    """(studies + 1,): where each study's samples begin, and where the last ends."""
    source_d: np.ndarray
    """Equal for the parts of one large study."""
    coverage_d: np.ndarray
    """The share of the panel that each study measures. Missing genes weaken a correlation of sketches."""
    new_d: np.ndarray
    """Only pairs with at least one of these studies are sought."""
    rule: MatchRule

    @property
    def tasks(self) -> range:
        return range(TASKS)

    @property
    def comparisons(self) -> int:
        """How many distances all of the tasks measure."""
        new = int(np.diff(self.starts_d)[self.new_d].sum())
        return min(new, MAX_EXHAUSTIVE) * len(self.sketches)

    def search(self, task: int) -> Leads:
        """Find the samples' nearest neighbours by this task's share of the work, and keep those that may be copies."""
        study_s = self._study_s()
        limits = self._limits()
        strength_d = np.sqrt(self.coverage_d)
        is_usable_s = self.sketches.any(axis=1)
        usable = np.flatnonzero(is_usable_s)
        new = np.flatnonzero(is_usable_s & self.new_d[study_s])
        too_far = _distance_at(min(limits.near_copy, limits.weakest), strength_d.min() ** 2) + 1
        no_neighbour = int(too_far) << _SAMPLE_BITS

        if len(new) <= MAX_EXHAUSTIVE:
            samples = np.array_split(new, TASKS)[task]
            neighbours = np.full((len(samples), NEAREST_STUDIES), no_neighbour)
            _compare_with_all(self.sketches, samples, usable, study_s, neighbours)
        else:
            samples = np.arange(len(self.sketches))
            neighbours = np.full((len(samples), NEAREST_STUDIES), no_neighbour)
            for number in range(task, SORTS, TASKS):
                _compare_in_windows(self.sketches, _sorted_samples(self.sketches, usable, number), study_s, neighbours)

        studies = (study_s, self.starts_d, self.source_d, strength_d, self.new_d)
        verdicts = _judge(self.sketches, samples, neighbours, no_neighbour, *studies, limits)
        rows, places = np.nonzero(verdicts)
        pairs = np.sort(np.column_stack([samples[rows], neighbours[rows, places] & _SAMPLE_MASK]), axis=1)
        is_sure = verdicts[rows, places] == _SURE
        return Leads(pairs[is_sure], pairs[~is_sure])

    def candidates(self, leads: Sequence[Leads]) -> set[tuple[int, int]]:
        """The pairs of study numbers that are worth correlating, the lower first. A study may pair with itself."""
        study_s = self._study_s()
        sure = study_s[np.concatenate([own.sure for own in leads])]
        weak = np.concatenate([own.weak for own in leads])
        first, second = np.divmod(np.unique(weak[:, 0] * len(study_s) + weak[:, 1]), len(study_s))
        keys, counts = np.unique(study_s[first] * len(self.new_d) + study_s[second], return_counts=True)
        supported = {divmod(key, len(self.new_d)) for key in keys[counts >= 2].tolist()}
        return supported | {(a, b) for a, b in sure.tolist()}

    def _study_s(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.new_d), dtype=np.int64), np.diff(self.starts_d))

    def _limits(self) -> _Limits:
        return _Limits(
            near_copy=float(fisher_z(min(self.rule.min_correlation, MIN_WITHIN_STUDY))) - SKETCH_MARGIN,
            sure=float(fisher_z(SURE_ALONE)) - SKETCH_MARGIN,
            weakest=float(fisher_z(CHANCE_CORRELATION)) + self.rule.min_lead - SKETCH_MARGIN,
            lead=self.rule.min_lead - SKETCH_MARGIN,
        )


def _sorted_samples(sketches: np.ndarray, samples: np.ndarray, number: int) -> np.ndarray:
    """The samples in order of four bytes of their sketches, which are drawn afresh for each sort's ``number``."""
    chosen = stream(0, "specimen index", number).choice(SKETCH_BITS // 8, 4, replace=False)
    keys = sketches.view(np.uint8).take(chosen, axis=1).view(np.uint32)[samples, 0]
    ordered = np.sort(keys.astype(np.uint64) << _SAMPLE_BITS | samples.astype(np.uint64))
    return (ordered & _SAMPLE_MASK).astype(np.int64)


@leaf
def _compare_with_all(
    sketches: np.ndarray, samples: np.ndarray, others: np.ndarray, study_s: np.ndarray, neighbours: np.ndarray
) -> None:
    """Fill a row of ``neighbours`` for each of the ``samples``."""
    for start in range(0, len(others), _SAMPLES_AT_ONCE):  # so many sketches stay in the processor's cache
        for row, sample in enumerate(samples):
            for other in others[start : start + _SAMPLES_AT_ONCE]:
                neighbour = _distance(sketches, sample, other) << _SAMPLE_BITS | other
                if neighbour < neighbours[row, -1] and other != sample:
                    _keep_neighbour(neighbours[row], neighbour, study_s)


@kernel
def _compare_in_windows(sketches: np.ndarray, order: np.ndarray, study_s: np.ndarray, neighbours: np.ndarray) -> None:
    """Improve every sample's row of ``neighbours`` with the samples that are near it in this order."""
    for start in range(0, len(order), _SAMPLES_AT_ONCE):
        # Gathering a run of samples first spares the inner loop from waiting for memory.
        overlap = min(start, WINDOW)
        samples = order[start - overlap : start + _SAMPLES_AT_ONCE]
        gathered = sketches[samples]
        furthest = neighbours[:, -1][samples]
        for i in range(overlap, len(samples)):
            for j in range(max(0, i - WINDOW), i):
                distance = _distance(gathered, i, j) << _SAMPLE_BITS
                if distance < furthest[i]:
                    furthest[i] = _keep_neighbour(neighbours[samples[i]], distance | samples[j], study_s)
                if distance < furthest[j]:
                    furthest[j] = _keep_neighbour(neighbours[samples[j]], distance | samples[i], study_s)


@leaf
def _keep_neighbour(neighbours: np.ndarray, neighbour: int, study_s: np.ndarray) -> int:
    """Insert it among one sample's neighbours, which are in order and one to a study. Returns the furthest."""
    study = study_s[neighbour & _SAMPLE_MASK]
    place = 0
    while place < len(neighbours) - 1 and study_s[neighbours[place] & _SAMPLE_MASK] != study:
        place += 1
    if neighbour < neighbours[place]:
        while place > 0 and neighbours[place - 1] > neighbour:
            neighbours[place] = neighbours[place - 1]
            place -= 1
        neighbours[place] = neighbour
    return neighbours[-1]


_WEAK = 1
_SURE = 2


@kernel
def _judge(
    sketches: np.ndarray,
    samples: np.ndarray,
    neighbours: np.ndarray,
    no_neighbour: int,
    study_s: np.ndarray,
    starts_d: np.ndarray,
    source_d: np.ndarray,
    strength_d: np.ndarray,
    new_d: np.ndarray,
    limits: _Limits,
) -> np.ndarray:
    """For each of the ``neighbours``, the lenient rule's verdict: ``_SURE``, ``_WEAK``, or 0 for no match."""
    verdicts = np.zeros(neighbours.shape, np.int8)
    for row, sample in enumerate(samples):
        for place, neighbour in enumerate(neighbours[row]):
            if neighbour >= no_neighbour:
                break
            other = neighbour & _SAMPLE_MASK
            a = study_s[sample]
            b = study_s[other]
            if not (new_d[a] or new_d[b]):
                continue
            strength = strength_d[a] * strength_d[b]
            z = _estimated_z(neighbour >> _SAMPLE_BITS, strength)
            if z >= limits.near_copy:
                verdicts[row, place] = _SURE
            elif z >= limits.weakest and source_d[a] != source_d[b]:
                rival_distance = _distance_at(z - limits.lead, strength)
                if _has_rival(sketches, other, sample, starts_d[a], starts_d[a + 1], rival_distance):
                    continue
                if _has_rival(sketches, sample, other, starts_d[b], starts_d[b + 1], rival_distance):
                    continue
                verdicts[row, place] = _SURE if z >= limits.sure else _WEAK
    return verdicts


@leaf
def _has_rival(sketches: np.ndarray, sample: int, match: int, start: int, stop: int, distance: float) -> bool:
    """Whether, from ``start`` to ``stop``, any but its ``match`` is within this distance of the sample."""
    for other in range(start, stop):  # noqa: SIM110  # Numba has no generator expressions
        if other != match and _distance(sketches, sample, other) < distance:
            return True
    return False


@leaf
def _distance_at(z: float, strength: float) -> float:
    """In how many bits the sketches of two samples differ if they correlate at this Fisher's z."""
    return SKETCH_BITS * np.arccos(np.tanh(z) * strength) / np.pi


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
