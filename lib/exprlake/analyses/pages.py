"""What a job shows in the report, as data. The report renders it, and escapes all of its text.

A job's ``pages.py`` has up to three functions of a ``Result``:

- ``pages`` returns its ``Page`` objects;
- ``methods`` returns its paragraph of the Methods page;
- ``gene_blocks``, if the job says something of single genes, returns its ``GeneBlocks``.

The report itself adds the summary, the notes, the settings, and the table of the studies and samples that were used.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from exprlake.analyses.shared_columns import ENRICHED_FDR
from exprlake.figures.style import Drawing


@dataclass
class Chart:
    """A figure with its caption."""

    figure: Drawing
    caption: str = ""
    wide: bool = False
    """Takes a whole row rather than half of one."""
    links: Mapping[str, str] = field(default_factory=dict)
    """Page keys by axis label: a click on a mark whose x or y is such a label opens that page."""


@dataclass
class Grid:
    """A sortable, searchable table with a download.

    Columns named gene, gene_a, genes, partner and so on lead to genes, and a study's name leads to its page.
    A column that is wholly null is left out, and so is a ``feature`` that only repeats ``gene``.
    Headings are explained from the job's table that has most of them.
    """

    rows: pd.DataFrame | Mapping[str, np.ndarray]
    """Plain arrays are quicker, for pages that come in thousands."""
    caption: str = ""
    page_column: str | None = None
    """A column whose values, as text, are keys of the job's pages."""
    if_empty: str = ""
    """What to say in its place if it has no rows."""

    @property
    def is_empty(self) -> bool:
        return not len(self.rows[next(iter(self.rows))])


@dataclass
class Link:
    """A line that leads to another of the job's pages."""

    text: str
    key: str


Block = str | Chart | Grid | Link
Blocks = list[Block]
"""A string is a paragraph."""


@dataclass
class Section:
    """A heading, and the blocks under it."""

    title: str
    blocks: Blocks


@dataclass
class Page:
    """The first page is the analysis's own, and opens with its summary and notes. Others need a ``key``."""

    title: str
    sections: list[Section]
    key: str = ""
    kind: str = ""
    """What the search calls such a page, for instance "module"."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Other names under which the search finds this page, each with its kind, for instance "condition".

    The search leads to the rows of the first table that has the name in a cell.
    """
    topic: str = ""
    """Further words that find the page and its terms, for instance a study's tissue."""


MAX_FOREST_STUDIES = 150
"""A forest on the gene page has every gene's numbers for each of its rows, so it shows no more studies than this."""


@dataclass
class GeneSentences:
    """What the job found about each gene, in a sentence. These open the gene page."""

    sentences: pd.Series
    """Text, indexed by gene."""


@dataclass
class GeneTable:
    """The gene page shows those of the rows whose column ``gene`` is its gene, in the order given."""

    rows: pd.DataFrame
    caption: str
    page_column: str | None = None
    """A column whose values, as text, are keys of the job's pages. Each shows as its page's title."""


@dataclass
class GeneForest:
    """A forest plot for every gene. Its numbers are shown to two decimal places."""

    rows: pd.DataFrame
    """One row for each gene and label, with ``gene``, ``label``, ``estimate``, ``lower`` and ``upper``.

    These columns are optional, and are the same for all genes:

    - ``group``, a heading such as a tissue, under which labels are gathered;
    - ``pooled``, true for a row that sums up its group, which is drawn last and as a diamond;
    - ``series``, a name in the legend, where one label has several marks;
    - ``detail``, a few words for the hover text, such as ``41 tumours, 12 normals``.

    Groups and labels are drawn in the order of their categories if they are categorical, else sorted.
    Rows with no group come last. A label that is a study's name leads to the study's page.
    """
    title: str
    """Follows the gene's name, as in ``TOP2A: cancer against normal in each study``."""
    axis: str
    caption: str
    reference: float | None = 0.0
    """Where the line of no effect stands."""
    ratios: bool = False
    """Draws a logarithmic axis, with the line at 1."""


GeneBlocks = list[GeneSentences | GeneTable | GeneForest]


def sections_of(blocks: Mapping[str, Blocks]) -> list[Section]:
    """A section for each title of ``blocks``, leaving out empty tables, and sections with nothing to show."""
    sections = [Section(title, list(filter(None, map(_shown, own)))) for title, own in blocks.items()]
    return [section for section in sections if section.blocks]


def _shown(block: Block) -> Block:
    return block.if_empty if isinstance(block, Grid) and block.is_empty else block


def enriched_sets(enrichment: pd.DataFrame, among: str) -> Grid:
    """The rows of a table with ``ENRICHMENT_COLUMNS`` that pass."""
    passing = enrichment[enrichment["q_value"] <= ENRICHED_FDR].drop(columns=["list_size", "p_value"])
    where = f"{among}, at a false discovery rate of {ENRICHED_FDR}."
    return Grid(passing, f"Gene sets {where}", if_empty=f"No gene set stands out {where}" if len(enrichment) else "")
