"""Summaries and notes cut long lists short. Their "and 4 more" leads to the table that has the rest."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd
from markupsafe import Markup, escape

from exprlake.analyses.pages import Grid, Section
from exprlake.report.entry import slug
from exprlake.report.usage import SECTION_TITLE

_REST = re.compile(r"(?<= )(and [\d,]+ more)\b")
_REMARK = re.compile(r" \([^()]*\)")
_LIST_OPENING = re.compile(r".*(?:: | \(| in | of )")
_COMPARED_NAMES = 3


def with_links(line: str, sections: Sequence[Section]) -> Markup:
    """A line of a summary or a note as HTML, in which each shortened list leads to its section, if it has one."""
    pieces = _REST.split(line)
    html = escape(pieces[0])
    for before, rest, after in zip(pieces[:-1:2], pieces[1::2], pieces[2::2], strict=True):
        title = SECTION_TITLE if line.startswith("Left out ") else _title_of_table(_last_names(before), sections)
        html += Markup('<a href="#{}">{}</a>').format(slug(title), rest) if title else rest
        html += after
    return html


def _last_names(text: str) -> list[str]:
    """The last few names of the list that ends this text.

    >>> _last_names("Not tested in GSE1 (r = 0.2), GSE2 (r = 0.1) ")
    ['GSE1', 'GSE2']
    """
    items = _REMARK.sub("", text.strip()).split(", ")[-_COMPARED_NAMES:]
    return [_LIST_OPENING.sub("", items[0]), *items[1:]]


def _title_of_table(names: Sequence[str], sections: Sequence[Section]) -> str | None:
    """The section with a column that has all the names, in rows or in one cell. Of several, where they come soonest."""
    candidates = []
    for section in sections:
        for column in _columns(section):
            distinct = pd.Index(column.unique())
            rows = distinct.get_indexer(pd.Index(names))
            if rows.min() >= 0:
                candidates.append((rows.max(), section.title))
            elif len(names) > 1 and distinct.str.contains(", ".join(names), regex=False).any():
                candidates.append((len(distinct), section.title))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _columns(section: Section) -> Iterator[pd.Series]:
    """The text columns of its tables. That of studies and samples has every study, so it would match any list."""
    if section.title == SECTION_TITLE:
        return
    for block in section.blocks:
        if isinstance(block, Grid):
            text = pd.DataFrame(block.rows).select_dtypes(exclude=["number", "bool"])
            yield from (text[name].dropna().astype(str) for name in text)
