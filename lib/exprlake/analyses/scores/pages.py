"""The report's page for ``scores``."""

from exprlake.analyses.pages import Blocks, Chart, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.analyses.scores.figures import by_tissue
from exprlake.analyses.signatures.describe import scoring_sentence
from exprlake.errors import counted


def pages(result: Result) -> list[Page]:
    """The analysis's one page: mean scores by tissue and disease, and the signatures."""
    caption = (
        "The signatures that differ most between groups. Platforms measure different genes, so part of a difference "
        "between studies is technical. Two-colour ratios are never drawn beside levels."
    )
    sections: dict[str, Blocks] = {
        "By tissue and disease": [Chart(by_tissue(result), caption, wide=True)],
        "The signatures": [Grid(result.frame("signatures"), "Each sample's scores are in the table scores_values.")],
    }
    return [Page(result.job.title, sections_of(sections))]


def methods(result: Result) -> str:
    """The paragraph for a paper's Methods section."""
    facts = result.facts
    signatures = counted(len(result.frame("signatures")), "signature")
    samples = f"{counted(facts['samples_used'], 'sample')} of {counted(facts['studies_used'], 'study', 'studies')}"
    return f"We scored {signatures} in {samples}. {scoring_sentence(facts['scoring'])}"
