"""A population before and after, from the sketches that its studies' tasks left."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.harmonize.cohorts import Population
from exprlake.compendium.scratch import Scratch
from exprlake.stats.centring import mean_centred
from exprlake.stats.pca.rough import rough_scores
from exprlake.stats.permutation import spans


def look_over(scratch: Scratch, task: tuple[Population, list[str]]) -> tuple[dict[str, Any], pd.DataFrame]:
    """Its row of ``harmonize_populations``, and its rows of ``harmonize_scores``."""
    population, sketches = task
    samples = population.aligned.samples.iloc[np.concatenate([cohort.rows for cohort in population.cohorts])]
    row = {
        "population": population.name,
        "studies": len(population.cohorts),
        "samples": len(samples),
        "level": population.aligned.level,
        "quantiles": population.quantiles,
        "learnt_from": population.learnt_from,
    }
    scores = []
    for part, stage in enumerate(("before", "after")):
        values_sg = np.concatenate([scratch.get(path, part) for path in sketches]).reshape(len(samples), -1)
        row[f"study_share_{stage}"] = _study_share(values_sg, population)
        first, second = rough_scores(mean_centred(values_sg), 2).T
        scores.append(samples.assign(population=population.name, stage=stage, pc1=first, pc2=second).sort_index())
    return row, pd.concat(scores)


def _study_share(values_sg: np.ndarray, population: Population) -> float:
    places = spans([len(cohort.rows) for cohort in population.cohorts])
    anchors = [values_sg[span][: cohort.anchors] for span, cohort in zip(places, population.cohorts, strict=True)]
    total, within = _sum_of_squares(np.vstack(anchors)), sum(map(_sum_of_squares, anchors))
    return max(1 - within / total, 0) if total else 0.0


def _sum_of_squares(values_sg: np.ndarray) -> float:
    return float(np.square(mean_centred(values_sg)).sum(dtype=float))
