"""Methods says what each run did. The tests of most jobs check their own settings; these check what is left."""

import pytest

import exprlake as xl
from exprlake.analyses import jobs
from exprlake.report.methods import analysis_methods


@pytest.mark.parametrize("job", jobs())
def test_methods_counts_the_samples_that_were_used_and_left_out(demo_run, job):
    result = xl.Lake(demo_run / "lake").result(job)
    text = analysis_methods(result)
    roles = result.frame("roles")
    by_role = roles.role.value_counts()
    # A job may count its samples by role, as in derivation and validation.
    assert f"{by_role.sum():,} " in text or all(f"{count:,} " in text for count in by_role)
    assert ("The analysis left out" in text) == roles.reason.notna().any()
    assert ("selected by the condition" in text) == (bool(result.settings.where) and job != "metagene")


def test_the_methods_of_duplicates_follow_its_settings(demo_lake):
    settings = {"where": "study like 'LUNG%'", "min_correlation": 0.9, "min_lead": 0.45, "max_genes": 500, "seed": 7}
    text = analysis_methods(xl.duplicates(demo_lake, name="worded", **settings))
    for words in ("of 3 studies", "up to 500 shared", "at 0.9 or more", "by 0.45", "like 'LUNG%'", "seed was 7"):
        assert words in text


def test_the_methods_and_captions_of_subtypes_follow_its_settings(demo_lake):
    common = {"subtype": "apocrine", "permutations": 20}
    ours = xl.subtypes(demo_lake, name="worded", **common)
    paper = xl.subtypes(demo_lake, name="worded paper", preset="paper", **common)
    alone = xl.subtypes(demo_lake, name="worded alone", where="study = 'BREAST-1'", **common | {"subtype": "basal"})
    assert all(words in analysis_methods(ours) for words in ("p-values by relabelling", "of 0.05, from the mean"))
    assert all(words in analysis_methods(paper) for words in ("p-values by formula", "of 0, from the median"))
    assert "of 1 study." in analysis_methods(alone)
    assert "Pairs of labelled cohorts" not in analysis_methods(alone)
    assert "in basal samples" in alone.job.module("pages").gene_blocks(alone)[0].caption
