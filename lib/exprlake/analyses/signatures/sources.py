"""From a file, a list or a stored result to signatures: genes with weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.signatures.settings import split_result
from exprlake.compendium.selection import KEY
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.formats.gene_sets import Weights, join_directions, parse_genes, read_signatures
from exprlake.lake.runs import Run
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name
from exprlake.stats.scoring import GeneWeights

RESULT_JOBS = ("differential", "metagene", "subtypes", "discover", "coexpression", "modulemap")
HELD_OUT = "validation"
"""The role of samples that a job used only to test what it found."""
_GENES_IN_A_NAME = 3


class GivenSignature(NamedTuple):
    """A signature as it was given."""

    weights: Weights
    run: Run | None = None
    """The run that derived it, if it is a stored result."""


@dataclass(frozen=True)
class Signatures:
    """Signatures on the genes of one alignment."""

    names: list[str]
    weights: GeneWeights
    """Every stated gene in order of name, so that the order in which they were listed changes nothing."""
    genes: np.ndarray
    """The alignment's genes, to which ``weights`` refers."""
    stated: np.ndarray
    """For each entry of ``weights``, the gene as the alignment names it, or else as it was given."""
    runs: list[Run | None] = field(default_factory=list)

    @classmethod
    def match(cls, context: Context[Any], sources: Mapping[str, GivenSignature], genes: np.ndarray) -> Self:
        """Find the sources' genes among ``genes``, whatever their letter case or alias."""
        given = list(dict.fromkeys(gene for source in sources.values() for gene in source.weights))
        column_of = {gene: column for column, gene in enumerate(genes)}
        inexact = [gene for gene in given if gene not in column_of]
        known = context.gene_names.match(inexact, genes) if inexact else {}
        columns = []
        weights = []
        stated = []
        for source in sources.values():
            renamed: Weights = {}
            for gene, weight in source.weights.items():
                if weight:
                    renamed.setdefault(known.get(gene, gene), weight)
            names = sorted(renamed)
            stated += names
            columns.append(np.array([column_of.get(name, -1) for name in names]))
            weights.append(np.array([renamed[name] for name in names]))
        runs = [source.run for source in sources.values()]
        return cls(list(sources), GeneWeights.of(columns, weights), genes, np.array(stated, dtype=object), runs)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """Each signature's number of genes, measured or not."""
        return np.diff(self.weights.starts)

    def content(self) -> tuple:
        """What a fingerprint needs. It does not change when other studies bring new genes."""
        return self.weights.starts, "\t".join(self.stated), self.weights.weights

    def rows(self) -> pd.DataFrame:
        """A row for each gene of each signature."""
        return pd.DataFrame(
            {
                "signature": np.repeat(np.array(self.names, dtype=object), self.sizes),
                "gene": self.stated,
                "weight": self.weights.weights,
                "measured": self.weights.genes >= 0,
            }
        )

    def require_measured(self, context: Context[Any]) -> None:
        """Stop if no selected study measures any of the genes, and otherwise note those that none measures."""
        absent = pd.unique(self.stated[self.weights.genes < 0])
        if not len(self.stated):
            raise InputError(f"No gene of {few(self.names)} has a weight other than 0.")
        if not (self.weights.genes >= 0).any():
            hint = did_you_mean(absent[0], self.genes) if len(absent) == 1 else f" They have {few(self.genes)}."
            raise InputError(f"No selected study measures {few(absent)}.{hint}")
        if len(absent):
            total = counted(len(set(self.stated)), "gene")
            context.notes.append(f"No selected study measures {len(absent):,} of the {total}: {few(absent, 8)}.")


def named_sources(context: Context[Any]) -> dict[str, GivenSignature]:
    """Every signature that the settings ``genes``, ``signatures`` and ``result`` name."""
    settings = context.settings
    origins = [("--genes", _listed(settings.genes))]
    if settings.signatures:
        in_file = read_signatures(settings.signatures)
        origins.append(
            (base_name(settings.signatures), {name: GivenSignature(weights) for name, weights in in_file.items()})
        )
    origins += [(word, stored_sources(context.snapshot, word, settings.top)) for word in settings.result]
    sources: dict[str, GivenSignature] = {}
    for origin, own in origins:
        sources |= {f"{name} ({origin})" if name in sources else name: source for name, source in own.items()}
    return sources


def sources_or_metagene(context: Context[Any]) -> dict[str, GivenSignature]:
    """For a query: the named signatures, or else the one that the metagene analysis ``name`` derived."""
    settings = context.settings
    if settings.names_a_signature:
        return named_sources(context)
    if not any(job == "metagene" for job, _ in context.snapshot.analyses):
        raise no_signature()
    (source,) = stored_sources(context.snapshot, f"metagene:{settings.name}", settings.top).values()
    return {"metagene": source}


def no_signature() -> InputError:
    """The error for a command that was given nothing to score."""
    return InputError("Name a signature by --genes FOXM1,-ESR1, by --signatures FILE or by --result differential.")


def stored_sources(snapshot: Snapshot, word: str, top: int) -> dict[str, GivenSignature]:
    """The signatures of a stored result, with up to ``top`` genes in each direction where it ranks them."""
    job, analysis, part = split_result(word)
    if job not in RESULT_JOBS:
        raise InputError(f"--result {word}: '{job}' is no job that gives a signature.{did_you_mean(job, RESULT_JOBS)}")
    if (job, analysis) not in snapshot.analyses:
        hint = did_you_mean(analysis, [name for kind, name in snapshot.analyses if kind == job])
        raise InputError(f"There is no {job} analysis named '{analysis}'.{hint or f' Run exprlake {job} first.'}")
    run = snapshot.analyses[job, analysis]
    parts = {name: weights for name, weights in _parts_of(snapshot, run, top).items() if weights}
    if not parts:
        raise InputError(f"The {job} analysis '{analysis}' selected no genes, so it gives no signature.")
    if part:
        if part not in parts:
            raise InputError(f"The {job} analysis '{analysis}' has no part '{part}'.{did_you_mean(part, parts)}")
        parts = {part: parts[part]}
    title = job if analysis == "default" else f"{job} {analysis}"
    return {f"{title} {name}".strip(): GivenSignature(weights, run) for name, weights in parts.items()}


def metagene_weights(genes: pd.DataFrame, direction: str) -> Weights:
    """The signature in rows of ``metagene_genes``, in their order. Its genes have signs if they go both ways."""
    selected = genes[genes["selected"]]
    falls = (selected["sign"] < 0) & (direction == "both")
    return dict(zip(selected["gene"], np.where(falls, -1.0, 1.0).tolist(), strict=True))


def deriving_samples(snapshot: Snapshot, run: Run) -> pd.DataFrame:
    """The ``study`` and ``sample`` of everything that shaped a run's result."""
    if snapshot.files(f"{run.job}_roles", run.analysis):
        roles = snapshot.frame(f"{run.job}_roles", run.analysis)
        return roles.loc[roles["role"].notna() & (roles["role"] != HELD_OUT), KEY]
    raise InputError(
        f"The {run.job} analysis '{run.analysis}' was stored by an earlier release, which did not record its samples. "
        f"Run exprlake {run.job} again, so that they can be kept out of the test."
    )


def _listed(words: list[str]) -> dict[str, GivenSignature]:
    """The signatures in the words of ``--genes``, by name.

    ``NAME=A,-B`` adds to the signature ``NAME``. All words with no name make one signature, named after its genes.
    """
    by_name: dict[str, list[str]] = {}
    for word in words:
        name, _, listed = word.rpartition("=")
        by_name.setdefault(name, []).extend(filter(None, map(str.strip, listed.split(","))))
    signatures = {}
    for name, genes in by_name.items():
        if not genes:
            raise InputError(f"--genes: {name or 'the list'} has no genes.")
        default_name = ",".join(genes) if len(genes) <= _GENES_IN_A_NAME else f"{len(genes)} genes"
        signatures[name or default_name] = parse_genes(genes, "--genes")
    return {name: GivenSignature(weights) for name, weights in join_directions(signatures).items()}


def _parts_of(snapshot: Snapshot, run: Run, top: int) -> dict[str, Weights]:
    """A result's signatures by subtype or module, or its only one under the empty name."""

    def table(name: str) -> pd.DataFrame:
        return snapshot.frame(f"{run.job}_{name}", run.analysis)

    match run.job:
        case "metagene":
            return {"": metagene_weights(table("genes"), run.settings["direction"])}
        case "differential":
            return {"": _leading(table("genes").sort_values("rank"), "estimate", top)}
        case "subtypes":
            return {"": _leading(table("signature").query("selected").sort_values("rank"), "d", top)}
        case "discover":
            markers = table("markers").sort_values("effect", key=np.abs, ascending=False, kind="stable")
            return {str(subtype): _leading(rows, "effect", top) for subtype, rows in markers.groupby("subtype")}
    members = table("genes" if run.job == "modulemap" else "members")
    return {str(module): dict.fromkeys(rows["gene"], 1.0) for module, rows in members.groupby("module")}


def _leading(rows: pd.DataFrame, effect: str, top: int) -> Weights:
    """The first genes in each direction, each weighted by its sign."""
    rows = rows.dropna(subset=["gene", effect]).drop_duplicates("gene")
    rows = rows[~rows["gene"].str.contains("///")]
    rows = rows.groupby(rows[effect] > 0).head(top)
    return dict(zip(rows["gene"], np.sign(rows[effect]).tolist(), strict=True))
