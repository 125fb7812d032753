"""The report's page for ``duplicates``."""

from exprlake.analyses.duplicates import figures
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.errors import counted
from exprlake.stats.specimens import CHANCE_CORRELATION, OVERLAP_PAIRS, SURE_ALONE


def pages(result: Result) -> list[Page]:
    """The analysis's one page: the studies that share samples, and then the pairs."""
    pairs = result.frame("pairs")
    if pairs.empty:
        return [Page(result.job.title, [])]
    by_study = pairs.groupby(["study_a", "study_b"]).size().sort_values(ascending=False, kind="stable")
    sections: dict[str, Blocks] = {
        "Studies": [
            Grid(by_study.reset_index(name="pairs"), "Studies that seem to share samples, or to repeat their own.")
        ],
        "Pairs": [
            Chart(figures.margins(result), "The further above the line, the less a match can be chance.", wide=True),
            Grid(pairs, "The pairs, surest first. The lake keeps both copies."),
        ],
    }
    return [Page(result.job.title, sections_of(sections))]


def methods(result: Result) -> str:
    """The paragraph of the Methods page."""
    settings = result.settings
    studies = counted(result.facts["studies_used"], "study", "studies")
    return (
        f"{result.facts['samples_used']:,} samples of {studies} were compared, each two "
        f"studies on up to {settings.max_genes:,} shared genes, centred within study. Pairs were flagged as "
        f"possible duplicates if their values were identical, if they correlated at {settings.min_correlation:g} or "
        f"more, or if their Fisher z exceeded by {settings.min_lead:g} that of every rival pair from their two studies "
        f"and that of a correlation of {CHANCE_CORRELATION:g}. Two studies' only such pair had to correlate at "
        f"{SURE_ALONE:g}, and in studies with {OVERLAP_PAIRS} such pairs or more, two thirds of the lead sufficed."
    )
