"""One cohort's cumulative forest, with its controls."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.metagene.validation.clinical import Design
from exprlake.stats.metagene import Cumulative
from exprlake.stats.permutation import empirical_p
from exprlake.stats.streams import stream
from exprlake.stats.survival import hazard_ratios

EVERY_SIZE_UP_TO = 100
"""After these comes only the whole signature."""
STORED_REPLICATES = 100


class Forest:
    """A control's genes take the places of the signature's measured ones, so every size uses as many."""

    def __init__(
        self,
        name: str,
        genes: pd.Index,
        values_gs: np.ndarray,
        signature: list[str],
        design: Design,
        settings: MetageneSettings,
    ) -> None:
        self.name, self.genes, self.values_gs, self.settings = name, genes, values_gs, settings
        self.signature, places = np.array(signature, dtype=object), genes.get_indexer(pd.Index(signature, dtype=object))
        self.measured, self.own = places >= 0, places[places >= 0]
        sizes = np.unique(np.append(np.arange(1, min(len(signature), EVERY_SIZE_UP_TO) + 1), len(signature)))
        used = np.cumsum(self.measured)[sizes - 1]
        self.sizes, self.used = sizes[used > 0], used[used > 0]
        distinct, self.fit_of_size = np.unique(self.used, return_inverse=True)
        self.cumulative = Cumulative(design.follow_up, design.covariates_sp, design.rows, distinct)

    def grow(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The rows of ``FOREST`` and ``CONTROLS``, and the cohort's own columns of ``SURVIVAL``."""
        estimates, errors = self._fit([self.own])
        z, rows, bands = (estimates / errors)[0], [self._rows("none", [self.own], estimates, errors)], []
        shuffles = self._streams("shuffle", self.settings.random_sets)
        found = {
            "best_size": self.sizes[np.nanargmax(np.abs(z))],
            "best_size_p": self.cumulative.best_size_p(self.cumulative.scores(self.values_gs[self.own]), shuffles),
        }
        for control, lists in self._controls().items():
            estimates, errors = self._fit(lists)
            rows.append(self._rows(control, lists[:STORED_REPLICATES], estimates, errors))
            limits = np.exp(pd.DataFrame(estimates).quantile([0.5, 0.025, 0.975]).to_numpy())
            band = dict(zip(("median", "lower", "upper"), limits, strict=True))
            p = empirical_p(z, estimates / errors)
            bands.append(pd.DataFrame({"control": control, "size": self.sizes, "p_value": p} | band))
            found |= {"random_p": p[-1]} if control == "random" else {}
        return pd.concat(rows), pd.concat(bands) if bands else pd.DataFrame(), pd.DataFrame([found])

    def _controls(self) -> dict[str, list[np.ndarray]]:
        others = np.setdiff1d(np.arange(len(self.genes)), self.own)
        sets = self.settings.random_sets if len(others) >= len(self.own) else 0
        controls = {
            "order": [each.permutation(self.own) for each in self._streams("order", self.settings.orders)],
            "random": [each.choice(others, len(self.own), replace=False) for each in self._streams("random", sets)],
        }
        return {name: lists for name, lists in controls.items() if lists}

    def _streams(self, purpose: str, count: int) -> Iterator[np.random.Generator]:
        return (stream(self.settings.seed, "forest", self.name, purpose, replicate) for replicate in range(count))

    def _fit(self, lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        estimates, errors = self.cumulative.fit(self.cumulative.scores(self.values_gs[rows]) for rows in lists)
        return estimates[:, self.fit_of_size], errors[:, self.fit_of_size]

    def _rows(self, control: str, lists: list[np.ndarray], estimates: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
        count, follow_up = len(lists), self.cumulative.follow_up
        added = np.tile(self.signature, (count, 1))
        added[:, self.measured] = self.genes.to_numpy(object)[np.array(lists)]
        places = {
            "control": control,
            "replicate": np.repeat(np.arange(count), len(self.sizes)),
            "size": np.tile(self.sizes, count),
            "gene": added[:, self.sizes - 1].ravel(),
            "genes_used": np.tile(self.used, count),
            "samples": len(follow_up.order),
            "events": follow_up.events,
        }
        return pd.DataFrame(places | hazard_ratios(estimates[:count].ravel(), errors[:count].ravel()))
