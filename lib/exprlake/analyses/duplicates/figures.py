"""Figures of ``duplicates``."""

from exprlake.analyses.result import Result
from exprlake.figures.style import Drawing, figure, line, points


def margins(result: Result) -> Drawing:
    """Each pair's correlation against its closest rival's."""
    traces = [
        points(
            pairs["runner_up"],
            pairs["correlation"],
            name=kind,
            text=pairs["study_a"] + " " + pairs["sample_a"] + "\n" + pairs["study_b"] + " " + pairs["sample_b"],
            hoverinfo="text",
        )
        for kind, pairs in result.frame("pairs").groupby("kind")
    ]
    diagonal = line([0, 1], [0, 1], dash="dot")
    return figure(
        [*traces, diagonal], "Pairs and their rivals", "best rival's correlation", "correlation", showlegend=True
    )
