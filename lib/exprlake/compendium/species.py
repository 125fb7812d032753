"""Telling a study's organism, from what its file says or from the names of its genes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

HUMAN = "Homo sapiens"
MOUSE = "Mus musculus"
RAT = "Rattus norvegicus"

_COMMON_NAMES = {
    "human": HUMAN,
    "mouse": MOUSE,
    "rat": RAT,
    "zebrafish": "Danio rerio",
    "dog": "Canis lupus familiaris",
    "canis familiaris": "Canis lupus familiaris",
    "pig": "Sus scrofa",
    "fly": "Drosophila melanogaster",
    "yeast": "Saccharomyces cerevisiae",
}
_ID_PREFIXES = {
    "ENS": HUMAN,
    "ENSMUS": MOUSE,
    "ENSRNO": RAT,
    "ENSDAR": "Danio rerio",
    "ENSCAF": "Canis lupus familiaris",
    "ENSSSC": "Sus scrofa",
    "ENSBTA": "Bos taurus",
    "ENSGAL": "Gallus gallus",
    "ENSMMU": "Macaca mulatta",
    "ENSMFA": "Macaca fascicularis",
    "ENSPTR": "Pan troglodytes",
    "ENSFCA": "Felis catus",
    "FBgn": "Drosophila melanogaster",
    "WBGene": "Caenorhabditis elegans",
}
_SPECIES_ID = re.compile(r"(ENS(?:[A-Z]{3})?)[GT]\d{11}|(FBgn|WBGene)\d+")
_ENTREZ_IDS = {
    HUMAN: {"60", "2597", "567", "3251", "7157", "4609"},
    MOUSE: {"11461", "14433", "12010", "15452", "22059", "17869"},
    RAT: {"81822", "24383", "24223", "24465", "24842", "24577"},
}
"""Of ACTB, GAPDH, B2M, HPRT1, TP53 and MYC, which nearly every list of genes has."""
_OWN_SYMBOLS = {
    HUMAN: re.compile(r"(?m)^(?:C[\dXY]+orf\d+|HLA-[A-Z]+\d?)$"),
    MOUSE: re.compile(r"(?m)^(?:\d\w+R(?:ik|IK)|H2-[A-Z]\w*|Trp53|TRP53)$"),
    RAT: re.compile(r"(?m)^(?:RGD\d{6,}|RT1-\w+)$"),
}
_RODENT_STYLE = re.compile(r"[A-Z](?:[a-z]|\d+[a-z])[a-z\d-]*")
_HUMAN_STYLE = re.compile(r"[A-Z][A-Z\d-]*[A-Z][A-Z\d-]*")
_NO_SYMBOL = re.compile(r"(?i)(gene|probe|feature|row|contig|spot|transcript|tx|id|hs|var|clone)[-\d]+|.*orf\d+")
MIN_SYMBOLS = 5
"""Fewer say nothing of the species, as people type a gene or two in any letter case."""


def latin_name(organism: str) -> str:
    """One spelling for each species.

    >>> latin_name("mouse"), latin_name("homo_sapiens")
    ('Mus musculus', 'Homo sapiens')
    """
    name = " ".join(organism.replace("_", " ").lower().split())
    return _COMMON_NAMES.get(name, name.capitalize())


def is_rodent_style(symbols: Sequence[str]) -> bool | None:
    """Whether symbols are mostly written like ``Actb`` and not like ``ACTB``; None if they are mostly neither."""
    some = [name for name in symbols[:: 1 + len(symbols) // 500] if name]
    named = [name for name in some if not _NO_SYMBOL.fullmatch(name)]
    rodent = sum(bool(_RODENT_STYLE.fullmatch(name)) for name in named)
    human = sum(bool(_HUMAN_STYLE.fullmatch(name)) for name in named)
    if max(rodent, human) < MIN_SYMBOLS or 2 * max(rodent, human) <= len(some):
        return None
    return rodent > human


def organism_of(*lists: Sequence[str]) -> str | None:
    """The species that lists of ids or symbols belong to, by the first list that shows it.

    Symbols in a rodent's style are taken for a mouse's unless some are the rat's alone.

    >>> organism_of(["ENSMUSG00000029580.4"]), organism_of(["TP53", "MYC"], ["HLA-A", "C1orf43"])
    ('Mus musculus', 'Homo sapiens')
    """
    for names in lists:
        if organism := _organism_of_list(tuple(names)):
            return organism
    return None


@lru_cache(4)
def _organism_of_list(names: tuple[str, ...]) -> str | None:
    """Remembered, since the studies of one platform have the same list."""
    return _by_ids(names) or _by_symbols(names)


def _by_ids(names: Sequence[str]) -> str | None:
    some = [name for name in names[:: 1 + len(names) // 500] if name]
    matches = filter(None, map(_SPECIES_ID.match, some))
    prefixes = Counter(match[1] or match[2] for match in matches)
    if 2 * prefixes.total() > len(some):
        prefix = prefixes.most_common(1)[0][0]
        return _ID_PREFIXES.get(prefix, f"the species of {prefix} ids")
    if 2 * sum(map(str.isdecimal, some)) > len(some):
        return _by_entrez_ids(set(names))
    return None


def _by_entrez_ids(numbers: Collection[str]) -> str | None:
    """Spot numbers run through the ids of several species, and so give none."""
    hits = {organism: sum(number in numbers for number in ids) for organism, ids in _ENTREZ_IDS.items()}
    best = max(hits, key=hits.__getitem__)
    is_a_run = all(str(number) in numbers for number in range(61, 70))
    return best if hits[best] >= 4 and sum(hits.values()) - hits[best] <= 1 and not is_a_run else None


def _by_symbols(symbols: Sequence[str]) -> str | None:
    text = "\n".join(symbols)
    hits = {organism: len(pattern.findall(text)) for organism, pattern in _OWN_SYMBOLS.items()}
    if is_rodent_style(symbols):
        return RAT if hits[RAT] > hits[MOUSE] else MOUSE
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] >= 2 else None
