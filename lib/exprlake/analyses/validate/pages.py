"""The report's page for ``validate``."""

from exprlake.analyses.pages import Blocks, Grid, Page, sections_of
from exprlake.analyses.result import Result
from exprlake.analyses.signatures.describe import scoring_sentence
from exprlake.analyses.validate.curves import charts
from exprlake.errors import counted


def pages(result: Result) -> list[Page]:
    """The analysis's one page: ROC curves and areas in each cohort, and the signatures' genes."""
    areas = result.frame("auc")
    sections: dict[str, Blocks] = {
        "Each cohort": [
            *charts(areas, result.frame("scores"), result.facts["sides"]),
            Grid(areas, "An AUC of 1 separates the classes perfectly, and 0.5 is chance."),
        ],
        "The signatures' genes": [Grid(result.frame("weights"), "A negative weight marks a gene that falls.")],
    }
    return [Page(result.job.title, sections_of(sections))]


def methods(result: Result) -> str:
    """The paragraph for a paper's Methods section."""
    facts = result.facts
    text = (
        f"{scoring_sentence(facts['scoring'])} Its area under the ROC curve for {' against '.join(facts['sides'])} was "
        f"measured within each cohort, in {counted(facts['samples_used'], 'sample')} of "
        f"{counted(facts['studies_used'], 'study', 'studies')}, with 95% limits by Newcombe's score method."
    )
    if facts["held_out"]:
        text += (
            " Patients who had helped derive a signature, and studies that shared specimens with them, did not test it."
        )
    return text
