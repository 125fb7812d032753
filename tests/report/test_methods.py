"""Methods says what each run did. The tests of most jobs check their own settings; these check what is left."""

import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses import jobs
from exprlake.analyses.pages import Chart, Grid
from exprlake.report.methods import analysis_methods
from tests.builders import fill, matrix


def wording(result):
    """Methods, and the captions of every page."""
    pages = result.job.module("pages").pages(result)
    blocks = [block for page in pages for section in page.sections for block in section.blocks]
    captions = [block.caption for block in blocks if isinstance(block, Chart | Grid)]
    return " ".join([analysis_methods(result), *captions])


def assert_each_says_its_own(first, second, phrases):
    """``phrases`` are pairs, of what only the first result may say and what only the second may."""
    texts = [wording(first), wording(second)]
    for own, other in phrases:
        assert [own in text for text in texts] == [True, False], own
        assert [other in text for text in texts] == [False, True], other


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


def test_the_methods_and_captions_of_differential_follow_its_settings(demo_lake):
    lung = xl.differential(demo_lake, name="worded lung", where="tissue = 'lung'")
    one = xl.differential(demo_lake, name="worded one", where="study = 'LUNG-1'", fdr=0.2)
    phrases = [
        ("from 3 studies", "from 1 study"),
        (f"points pass a false discovery rate of {lung.settings.fdr:g}.", "points pass a false discovery rate of 0.2."),
        ("condition tissue = 'lung'", "condition study = 'LUNG-1'"),
    ]
    assert_each_says_its_own(lung, one, phrases)
    assert "the pooled one" not in wording(one)


def test_the_methods_and_captions_of_atlas_follow_its_settings(demo_lake):
    where = "tissue in ('lung', 'colon')"
    plain = xl.atlas(demo_lake, name="worded plain", where=where, correct=False, components=3)
    corrected = xl.atlas(demo_lake, name="worded", where=where, directions=2, components=4)
    phrases = [
        ("gave 3 principal components", "gave 4 principal components"),
        ("Shares of the total variance", "Shares of the variance that is left after correction"),
    ]
    assert_each_says_its_own(plain, corrected, phrases)
    assert ("projected out" in wording(plain), "2 directions" in wording(corrected)) == (False, True)


def test_the_methods_of_discover_follow_its_settings(demo_lake):
    common = {"resamples": 10, "permutations": 99}
    several = xl.discover(demo_lake, name="worded", where="tissue = 'breast'", genes=200, **common)
    one = xl.discover(demo_lake, name="worded one", where="study = 'BREAST-1'", genes=100, alpha=0.1, **common)
    phrases = [
        ("in 3 studies, 3 cohorts", "in 1 study, 2 random halves"),
        ("its 200 most variable", "its 100 most variable"),
        ("rate of 0.05 over", "rate of 0.1 over"),
    ]
    assert_each_says_its_own(several, one, phrases)


@pytest.mark.parametrize("job", ["scores", "validate"])
def test_the_methods_of_scored_signatures_follow_the_scoring_and_the_samples(demo_lake, job):
    run = getattr(xl, job)
    genes = "TOP2A,MKI67,CDC20"
    ranks = run(demo_lake, name="worded ranks", genes=genes, where="tissue = 'lung'")
    means = run(demo_lake, name="worded means", genes=genes, where="study = 'LUNG-1'", scoring="mean")
    phrases = [("percentiles within the sample", "mean of its genes' log2"), ("of 3 studies", "of 1 study")]
    assert_each_says_its_own(ranks, means, phrases)


def test_the_methods_and_captions_of_harmonize_follow_its_settings(lake):
    values = matrix(60, 24)
    samples = pd.DataFrame({"study": ["A", "B"] * 12, "sample": values.columns, "tissue": "lung"})
    fill(lake, samples.assign(subtype=["basal"] * 10 + ["luminal"] * 14), values)
    protected = xl.harmonize(lake, name="protected", method="combat", protect="subtype", quantiles="each")
    plain = xl.harmonize(lake, name="plain", method="median", protect="none", quantiles="together")
    phrases = [
        ("harmonised by ComBat", "harmonised by median centring"),
        ("normalised within each study", "normalised across studies"),
        ("Differences in subtype were kept", "assumes that these shares are alike"),
    ]
    assert_each_says_its_own(protected, plain, phrases)
