"""Matching gene names across letter case, aliases and database ids."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from exprlake.compendium.species import is_rodent_style, organism_of
from exprlake.errors import InputError, few
from exprlake.formats.symbols import SEVERAL
from exprlake.lake.storage import DataFile, Storage

_VERSIONED = re.compile(r"(ENS[A-Z]*[GT]\d+|[NX][MR]_\d+)\.\d+(?:_\d+)?", re.IGNORECASE)
_TWO_NAMES = re.compile(r"([^|]+)\|(\d+)|(ENS[A-Z]*G[\d.]+)[|_ ](?!at$|PAR_Y$)([A-Za-z].*)")
_CUSTOM_PROBE_SET = re.compile(r"(ENS[A-Z]*G\d+|[NX][MR]_\d+)(?:\.\d+)?_at")
_UNRELATED_STEP = 101


def unversioned(name: str) -> str:
    """An Ensembl or RefSeq id without its version; any other name as it is."""
    versioned = _VERSIONED.fullmatch(name) or _CUSTOM_PROBE_SET.fullmatch(name)
    return versioned[1] if versioned else name


class GeneNames:
    """A gene table's official symbols, by any of their names. With no gene table, every name stands for itself.

    An alias belongs to one species: mouse Fh1 is not human FLNB, though FH1 is an alias of that. So ``for_study`` and
    ``match`` use no aliases for another species.
    """

    def __init__(self, rows: Iterable[Mapping] = ()) -> None:
        genes = list(rows)
        self.symbols = {gene["symbol"] for gene in genes}
        owners: dict[str, str | None] = {}
        for gene in genes:
            symbol = gene["symbol"]
            for name in map(str.upper, filter(None, (gene["entrez"], *gene["aliases"], *gene["ensembl"]))):
                if owners.setdefault(name, symbol) != symbol:
                    owners[name] = None
        self._official = {name: owner for name, owner in owners.items() if owner is not None}
        self._official |= {symbol.upper(): symbol for symbol in sorted(self.symbols)}
        symbols = [gene["symbol"] for gene in genes]
        ensembl_ids = [name for gene in genes for name in gene["ensembl"]]
        self.organism = organism_of(ensembl_ids, symbols)
        self._is_rodent_style = is_rodent_style(symbols)

    def for_study(self, organism: str | None, stated: Sequence[str]) -> "GeneNames":
        """These names for a study of their own species, or of an unknown one; and none for any other."""
        is_foreign = organism != self.organism if organism and self.organism else self._is_foreign(stated)
        return NO_NAMES if is_foreign else self

    def _is_foreign(self, symbols: Sequence[str]) -> bool:
        return self._is_rodent_style is not None and is_rodent_style(symbols) not in (None, self._is_rodent_style)

    def official(self, name: str) -> str:
        """The official symbol; or the name as it is, if it is unknown or belongs to several genes."""
        if name in self.symbols:
            return name
        if both := _TWO_NAMES.fullmatch(name):  # as in TP53|7157, where the id outlives the symbol
            identifier = unversioned(both[2] or both[3])
            symbol = both[1] or both[4]
            return self._official.get(identifier) or (name if symbol == "?" else self.official(symbol))
        return self._official.get(name.upper()) or self._official.get(unversioned(name).upper(), unversioned(name))

    def are_entrez(self, numbers: Collection[str]) -> bool:
        """Many spot numbers are some gene's Entrez id by chance, but no more than of the numbers beside them."""
        known = sum(number in self._official for number in numbers)
        by_chance = sum(str(int(number) + _UNRELATED_STEP) in self._official for number in numbers)
        return known >= 3 * by_chance or 2 * (len(numbers) - known) < len(numbers) - by_chance

    def resolve(self, stated: Sequence[str]) -> list[str]:
        """Official symbols for one list's features. An alias stays as it is if its gene is listed too."""
        listed = self.symbols.intersection(stated)
        numbers = {name for name in stated if name.isdecimal() and len(name) < 20} if self.symbols else set()
        not_ids = set() if self.are_entrez(numbers) else numbers

        def resolved(name: str) -> str:
            official = name if name in not_ids else self.official(name)
            return name if official in listed and official.upper() != name.upper() else official

        known = {name: SEVERAL.join(dict.fromkeys(map(resolved, name.split(SEVERAL)))) for name in set(stated)}
        return [known[name] for name in stated]

    def match(self, names: Iterable[str], universe: Iterable[str]) -> dict[str, str]:
        """Each name's gene in ``universe``, for the names that have one."""
        names = list(names)
        genes = set(universe)
        if self._is_foreign(names) or self._is_foreign(sorted(genes)):
            return NO_NAMES.match(names, genes)
        loose = {self.official(gene).upper(): gene for gene in sorted(genes)}
        loose |= {gene.upper(): gene for gene in sorted(genes)}
        gene_of = {
            name: name if name in genes else loose.get(name.upper()) or loose.get(self.official(name).upper())
            for name in names
        }
        return {name: gene for name, gene in gene_of.items() if gene}


NO_NAMES = GeneNames()


@lru_cache(maxsize=2)
def gene_names(storage: Storage, files: tuple[DataFile, ...]) -> GeneNames:
    """The names in a lake's ``genes`` table, read once per process."""
    return GeneNames(storage.read(files).to_pylist() if files else ())


def match_sets(
    sets: Mapping[str, Sequence[str]], universe: Sequence[str], names: GeneNames, source: str
) -> tuple[dict[str, list[str]], str]:
    """Sets with their members renamed as in ``universe`` and cut to it, and a sentence on how many matched."""
    members = dict.fromkeys(member for genes in sets.values() for member in genes)
    gene_of = names.match(members, universe)
    if not gene_of:
        raise InputError(
            f"{source}: no member matches a measured gene. It has {few(members)}; the lake has {few(universe)}."
        )
    renamed = sum(name != gene for name, gene in gene_of.items())
    measured = f"{len(gene_of):,} of {len(members):,} genes are measured"
    note = f"{source}: {measured} ({renamed:,} matched by case or alias)."
    matched = {}
    for name, genes in sets.items():
        matched[name] = list(dict.fromkeys(gene_of[gene] for gene in genes if gene in gene_of))
    return matched, note
