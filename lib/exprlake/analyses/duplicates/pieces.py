"""Cutting studies into pieces, gathering those into tiles, and a first look at each."""

import hashlib
from typing import NamedTuple

import numpy as np

from exprlake.compendium.reader import Reader
from exprlake.stats.groups import group_moments

SAMPLES_PER_PIECE = SAMPLES_PER_TILE = 2048


class Piece(NamedTuple):
    """A study, or part of a large one."""

    number: int
    study: int
    rows: range


Tile = list[Piece]


def tiled(studies: list[np.ndarray], reader: Reader) -> list[Tile]:
    """Studies with the same genes go together, so that two tiles are multiplied on just the genes they share."""
    pieces: list[Piece] = []
    for study, rows in enumerate(studies):
        for first in rows[::SAMPLES_PER_PIECE]:
            pieces.append(Piece(len(pieces), study, range(first, min(first + SAMPLES_PER_PIECE, rows[-1] + 1))))
    list_s, genes = reader.list_of_file[reader.file_s], np.count_nonzero(reader.positions >= 0, axis=1)
    tiles: list[Tile] = []
    room = 0
    for piece in sorted(pieces, key=lambda piece: (-genes[own := list_s[piece.rows[0]]], own)):
        if len(piece.rows) > room:
            tiles.append([])
            room = SAMPLES_PER_TILE
        tiles[-1].append(piece)
        room -= len(piece.rows)
    return tiles


def rows_of(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Its samples, and where each piece starts among them."""
    sizes = [len(piece.rows) for piece in tile]
    return np.concatenate([piece.rows for piece in tile]), np.cumsum([0, *sizes[:-1]])


class Look(NamedTuple):
    piece: Piece
    counts_g: np.ndarray
    sums_g: np.ndarray
    counts_s: np.ndarray
    hashes: list[bytes]


def look_at(reader: Reader, tile: Tile) -> list[Look]:
    (rows, starts), looks = rows_of(tile), []
    for piece, values_sg in zip(tile, np.split(reader.read(samples=rows), starts[1:]), strict=True):
        moments = group_moments(values_sg, np.zeros(len(values_sg), int), 1)
        sums_g = moments.sums[0] + moments.origin * moments.counts[0]
        counts_s = np.count_nonzero(~np.isnan(values_sg), axis=1)
        looks.append(Look(piece, moments.counts[0], sums_g, counts_s, list(map(_hash, values_sg))))
    return looks


def _hash(values_g: np.ndarray) -> bytes:
    # Rounding lets a copy that was saved with fewer digits match.
    # Adding zero turns -0 into 0, and fmin any NaN into inf.
    return hashlib.sha256(np.fmin(np.rint(values_g * 100) + 0, np.inf)).digest()
