"""Figures of ``harmonize``. Those of one population take its name, and by default the largest."""

from exprlake.analyses.names import sample_names
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.compendium.tables import SAMPLES
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.scatter import labelled_scatter
from exprlake.figures.style import DOWN, GREY, Drawing, bars, distinct, figure


def before(result: Result, population: str | None = None) -> Drawing:
    """The samples' first two components as they came, coloured by study or by a label."""
    return _components(result, population, "before")


def after(result: Result, population: str | None = None) -> Drawing:
    """The samples' first two components once harmonised, coloured by study or by a label."""
    return _components(result, population, "after")


def study_share(result: Result) -> Drawing:
    """How much of each population's variance lies between its studies, before and after."""
    rows = result.frame("populations")
    names = distinct(rows["population"], 30)
    traces = [
        bars(names, rows[f"study_share_{stage}"], colour, name=stage)
        for stage, colour in (("before", GREY), ("after", DOWN))
    ]
    axes = {"xaxis": {"type": "category"}, "yaxis": {"tickformat": ".0%", "hoverformat": ".1%"}}
    return figure(traces, "Variance between studies", "", "share of all variance", **axes)


def _components(result: Result, population: str | None, stage: str) -> Drawing:
    names = list(result.frame("populations")["population"])
    population = population or names[0]
    if population not in names:
        raise InputError(f"No population '{population}' was harmonised.{did_you_mean(population, names)}")
    scores = part_of(result, "scores", population=population, stage=stage)
    labels = scores[["study", "sample"]].merge(result.source.frame(SAMPLES), how="left")
    columns = dict.fromkeys(["study", *result.settings.compare, *result.settings.protect, "tissue", "platform"])
    shown = labels[[name for name in columns if name in labels and labels[name].nunique() > 1]]
    title = f"{population}, {stage}"
    return labelled_scatter(scores["pc1"], scores["pc2"], sample_names(scores), shown, title, height=460)
