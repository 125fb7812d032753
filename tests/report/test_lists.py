"""A list that ends in "and 4 more" leads to the rest."""

import pandas as pd
import pytest

from exprlake.analyses.pages import Grid, Section
from exprlake.report.lists import with_links

SECTIONS = [
    Section("Every gene", [Grid(pd.DataFrame({"gene": list("ZYXCBA"), "rank": range(6)}))]),
    Section("Best genes", ["A, B, C", Grid(pd.DataFrame({"gene": list("ABCX")}))]),
    Section("Cohorts", [Grid(pd.DataFrame({"cohort": ["GSE1", "GSE2", None]}))]),
    Section("Sets", [Grid(pd.DataFrame({"opposed": ["P, Q, R"]}))]),
    Section("Studies and samples", [Grid(pd.DataFrame({"study": ["GSE1", "GSE2", "GSE3"]}))]),
]


@pytest.mark.parametrize(
    ("line", "section"),
    [
        ("Top genes: A, B, C and 1,200 more.", "best-genes"),
        ("Top genes: Z, A (-) and 1,200 more.", "every-gene"),
        ("Not tested in GSE1 (r = 0.1), GSE2 (r = 0.2) and 1,200 more: no events.", "cohorts"),
        ("Genes that cancel: P, Q and 1,200 more.", "sets"),
        ("Left out 9 samples (GSE1, GSE2 and 1,200 more).", "studies-and-samples"),
    ],
)
def test_the_rest_of_a_list_is_a_link_to_its_table(line, section):
    assert with_links(line, SECTIONS) == line.replace("and 1,200 more", f'<a href="#{section}">and 1,200 more</a>')


def test_a_list_that_no_table_has_stays_as_text_and_is_escaped():
    assert with_links("Drawn: GSE2, GSE3 and 2 more <i>.", SECTIONS) == "Drawn: GSE2, GSE3 and 2 more &lt;i&gt;."
    assert with_links("Absent: <b>, A and 2 more.", SECTIONS) == "Absent: &lt;b&gt;, A and 2 more."
