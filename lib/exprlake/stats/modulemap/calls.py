"""Which genes are induced, repressed and measured in which arrays, at three bits a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from exprlake.stats.jit import kernel

DIRECTIONS = ("induced", "repressed")
MEASURED = 2
PLANES = 3
_LOW_BITS = np.uint64(0x0101010101010101)


def pack(flags: np.ndarray) -> np.ndarray:
    """Booleans along the last axis as 64-bit words, lowest bit first."""
    words = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64)), np.uint64)
    words.view(np.uint8)[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return words


@dataclass(frozen=True)
class Calls:
    """Whether each gene is induced, repressed and measured in each array, packed as bits."""

    bits: np.ndarray
    """Genes by planes (induced, repressed, measured) by words, with a bit for each array."""
    arrays: int

    @classmethod
    def of(cls, centred_ag: np.ndarray, threshold: float = 1.0) -> Self:
        """From arrays by genes: a gene is induced above ``threshold``, repressed below minus that, and NaN is a gap."""
        words = _call(np.ascontiguousarray(centred_ag, np.float32), np.float32(threshold))
        return cls(np.ascontiguousarray(words.T), len(centred_ag))

    @classmethod
    def join(cls, parts: Sequence["Calls"]) -> Self:
        """The arrays of all parts, which have the same genes."""
        arrays = sum(part.arrays for part in parts)
        bits = np.zeros((len(parts[0].bits), PLANES, -(-arrays // 64)), np.uint64)
        first = 0
        for part in parts:
            word, shift = divmod(first, 64)
            width = part.bits.shape[2]
            bits[:, :, word : word + width] |= part.bits << np.uint64(shift)
            spill = bits[:, :, word + 1 : word + 1 + width]
            spill |= part.bits[:, :, : spill.shape[2]] >> np.uint64(64 - shift)
            first += part.arrays
        return cls(bits, arrays)

    def unpacked(self) -> np.ndarray:
        """Booleans, genes by planes by arrays."""
        return np.unpackbits(self.bits.view(np.uint8), axis=2, count=self.arrays, bitorder="little").view(bool)

    def rows(self, genes: np.ndarray) -> "Calls":
        """A copy of these genes' calls."""
        return Calls(self.bits[genes], self.arrays)

    def counts(self, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Sets by planes by arrays, where set ``s`` has the genes ``members[starts[s] : starts[s + 1]]``."""
        words = self.bits.shape[2]
        rows = self.bits.reshape(len(self.bits), PLANES * words)
        counts = _count_bits(rows, starts.astype(np.int64), members.astype(np.int32, copy=False))
        return counts.reshape(len(counts), PLANES, 64 * words)[:, :, : self.arrays]

    def per_gene(self) -> np.ndarray:
        """Counts over all arrays, genes by planes."""
        return _count_along_words(self.bits)

    @cached_property
    def totals(self) -> np.ndarray:
        """Counts over all genes, planes by arrays."""
        return self.counts(np.array([0, len(self.bits)]), np.arange(len(self.bits)))[0].copy()


@kernel
def bits_in(word: np.uint64) -> int:
    """Count the bits that are set. LLVM knows this loop as one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel
def lowest_bit(word: np.uint64) -> int:
    """The place of the lowest bit that is set."""
    return bits_in(~word & (word - np.uint64(1)))


@kernel
def _count_along_words(bits: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(bits), PLANES), np.int64)
    for g in range(len(bits)):
        for plane in range(PLANES):
            for w in range(bits.shape[2]):
                counts[g, plane] += bits_in(bits[g, plane, w])
    return counts


@kernel
def _call(centred_ag: np.ndarray, threshold: np.float32) -> np.ndarray:
    """Words by planes by genes."""
    words = np.zeros(((len(centred_ag) + 63) // 64, PLANES, centred_ag.shape[1]), np.uint64)
    for a in range(len(centred_ag)):
        planes = words[a // 64]
        bit = np.uint64(a % 64)
        for g in range(centred_ag.shape[1]):
            value = centred_ag[a, g]
            planes[0, g] |= np.uint64(value > threshold) << bit
            planes[1, g] |= np.uint64(value < -threshold) << bit
            planes[MEASURED, g] |= np.uint64(value == value) << bit
    return words


@kernel
def _count_bits(rows: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Column sums of each set's rows of bits. A word holds eight one-byte counters, emptied before they overflow."""
    words = rows.shape[1]
    counts = np.zeros((len(starts) - 1, 64 * words), np.int32)
    counters = np.zeros((8, words), np.uint64)
    as_bytes = counters.view(np.uint8)
    for s in range(len(counts)):
        sums = counts[s]
        for first in range(starts[s], starts[s + 1], 255):
            for member in members[first : min(first + 255, starts[s + 1])]:
                for bit in range(8):
                    for w in range(words):
                        counters[bit, w] += (rows[member, w] >> np.uint64(bit)) & _LOW_BITS
            for byte in range(8 * words):
                for bit in range(8):
                    sums[8 * byte + bit] += as_bytes[bit, byte]
            counters.fill(0)
    return counts
