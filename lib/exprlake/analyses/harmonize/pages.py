"""The report's pages for ``harmonize``: one for the matrix, and one for each population if there are several."""

from exprlake.analyses.harmonize import figures
from exprlake.analyses.harmonize.settings import METHODS
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, Section, sections_of
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.errors import counted


def pages(result: Result) -> list[Page]:
    """The analysis's own page, and one for each population if there are several."""
    populations = result.frame("populations")
    population_pages = [_population_page(result, name) for name in populations["population"]]
    largest = population_pages[0]
    if len(population_pages) == 1:
        return [Page(result.job.title, largest.sections)]
    overview: Blocks = [
        Chart(figures.study_share(result), "Among the samples that the correction was learnt from.", wide=True),
        Grid(populations, "Each name leads to that population's page.", "population"),
    ]
    before_and_after = largest.sections[0]
    return [Page(result.job.title, [Section("Populations", overview), before_and_after]), *population_pages]


def _population_page(result: Result, population: str) -> Page:
    studies, mixes = (part_of(result, table, population=population) for table in ("studies", "mixes"))
    mingled = "Like samples should mingle. Colour by a label to see that unlike ones, such as normals, still part."
    protected = result.frame("populations").set_index("population")["protected"].dropna().get(population)
    alike = "The correction assumes that these shares are alike in all studies."
    if protected:
        alike = f"Differences in {protected} were kept. For other labels, the correction assumes equal shares."
    sections: dict[str, Blocks] = {
        "Before and after": [
            Chart(figures.before(result, population), "Studies that lie apart differ by laboratory or platform."),
            Chart(figures.after(result, population), mingled),
        ],
        "Studies": [Grid(studies, "A fidelity near 1 means that differences within the study were kept.")],
        "Make-up": [Grid(mixes.sort_values(["label", "value", "study"]), alike)],
    }
    return Page(population, sections_of(sections), population, "population")


def methods(result: Result) -> str:
    """The paragraph of the Methods page."""
    settings = result.settings
    populations = result.frame("populations")
    scopes = {"together": "across studies", "each": "within each study"}
    normalised = " or ".join(text for kind, text in scopes.items() if kind in set(populations["quantiles"]))
    sentences = [
        f"{populations['samples'].sum():,} samples of {populations['studies'].sum():,} studies formed "
        f"{counted(len(populations), 'population')}."
    ]
    if populations["lifted"].any():
        studies = counted(populations["lifted"].sum(), "study", "studies")
        sentences.append(
            f"In {studies} of log-ratios, each feature was first moved to its mean in those of intensities."
        )
    if normalised:
        sentences.append(f"Log2 values were quantile-normalised {normalised}.")
    if settings.method != "quantile":
        sentences.append(f"The studies of each population were harmonised by {METHODS[settings.method]}.")
    if settings.method == "xpn":
        founders = result.facts["founders"]
        later = populations["studies"].sum() - founders
        joined = f", and the other {later:,} then rebuilt on their model" if later else ""
        sentences.append(
            f"{founders} studies were merged one at a time{joined}, with up to "
            f"{settings.gene_clusters} gene clusters and {settings.sample_clusters} sample clusters, averaging "
            f"{settings.repeats} random clusterings."
        )
    if settings.method == "combat":
        sentences.append("Each study was a batch, and the priors were parametric.")
    protected = dict.fromkeys(name for names in populations["protected"].dropna() for name in names.split(", "))
    if protected:
        where = "" if populations["protected"].notna().all() else " in the populations whose make-up differed"
        sentences.append(
            f"The effects of {' and '.join(protected)} were estimated within studies{where}, subtracted before the "
            "correction and added again after it."
        )
    if (populations["learnt_from"] != "all").any():
        sentences.append(
            f"Where studies differed in their mix of {settings.anchor}, the correction was learnt from the samples of "
            "one shared value, and the others were shifted by the same mean amount."
        )
    return " ".join(sentences)
