"""Transcription factors' targets, from their matrices' best sites in promoters."""

import hashlib
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.cluster import planner
from exprlake.errors import InputError, counted, few
from exprlake.formats.fasta import read_fasta
from exprlake.formats.motifs import read_motifs
from exprlake.paths import base_name
from exprlake.stats.coexpression.motifs import best_sites, log_odds
from exprlake.stats.enrichment import GeneSets

MATRICES_PER_TASK = 64


def motif_targets(context: Context[CoexpressionSettings], universe: list[str]) -> tuple[pd.DataFrame, GeneSets]:
    """The targets as a table, and as sets over the genes of ``universe`` that have a promoter."""
    settings = context.settings
    if not settings.motifs or not settings.promoters:
        return pd.DataFrame(), GeneSets.over({}, universe)
    # Matrices of like length go together, as a task's longest sets its pace.
    motifs = sorted(read_motifs(settings.motifs).items(), key=lambda motif: (-len(motif[1]), motif[0]))
    lengths = [(name, min(len(bases), settings.upstream_bases)) for name, bases in read_fasta(settings.promoters)]
    names = sorted({name for name, _ in lengths})
    gene_of = context.gene_names.match(names, universe)
    if not gene_of:
        raise InputError(
            f"{settings.promoters}: no sequence is named by a scanned gene. "
            f"It has {few(names)}; the lake has {few(universe)}."
        )
    covered = sorted(set(gene_of.values()))
    context.notes.append(
        f"{base_name(settings.promoters)}: {len(covered):,} of {len(universe):,} genes have a promoter."
    )

    tasks = [dict(motifs[run.start : run.stop]) for run in planner.pack([1] * len(motifs), MATRICES_PER_TASK)]
    label = f"Scanning promoters with {counted(len(motifs), 'matrix', 'matrices')}"
    size = len(motifs) * sum(length for _, length in lengths)
    sites: Counter[tuple[str, str]] = Counter()
    for best in context.map(partial(_scan, settings.promoters, settings), tasks, label, size):
        sites.update((motif, gene_of.get(name, name)) for motif in best for name in best[motif])
    targets = pd.DataFrame([(*key, count) for key, count in sorted(sites.items())], columns=["motif", "gene", "sites"])
    return targets, GeneSets.over(targets.groupby("motif")["gene"].agg(list).to_dict(), covered)


def _scan(path: str, settings: CoexpressionSettings, motifs: dict[str, np.ndarray]) -> dict[str, list[str]]:
    promoters = {(name, bases[-settings.upstream_bases :]) for name, bases in read_fasta(path)}
    # A short matrix has many equal sites, and the earlier win: that must favour neither the file's order nor a name.
    ordered = sorted(promoters, key=lambda p: hashlib.sha256(f"{settings.seed} {p[0]} ".encode() + p[1]).digest())
    sequences = [bases if settings.soft_masked else bases.upper() for _, bases in ordered]
    sites = best_sites(sequences, [log_odds(counts) for counts in motifs.values()], settings.motif_sites)
    return {motif: [ordered[k][0] for k in own] for motif, own in zip(motifs, sites, strict=True)}
