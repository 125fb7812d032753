"""The sentences, figures and report sections of signatures' Cox models, built from what a run recorded."""

import html
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from exprlake.analyses.pages import Blocks, Chart, Grid
from exprlake.analyses.result import Result
from exprlake.analyses.signatures.clinical import NOT_STATED
from exprlake.analyses.signatures.hazards import Hazards
from exprlake.analyses.signatures.tables import ALL_TYPES
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.figures.style import DOWN, GREY, UP, Drawing, Trace, figure, line, points, rule, shortened
from exprlake.formats.endpoints import ENDPOINTS
from exprlake.paths import absolute, replacing
from exprlake.stats.survival import kaplan_meier

PER = {"sd": "per standard deviation", "range": "of the highest sample against the lowest", "log2": "per log2 unit"}
SCORING = {
    "rank": "the weighted mean of its genes' percentiles within the sample",
    "ssgsea": "its ssGSEA score (Barbie et al. 2009), for a signed signature that of the rising less the falling genes",
    "mean": "the weighted mean of its genes' log2 values",
    "median": "the median of its genes' log2 values",
    "z-score": "the median of its genes' z-scores within the cohort",
}
"""Each completes "A signature's level in a sample was ..."."""
DESCRIBED_SIGNATURES = 3
DRAWN_SIGNATURES = 8
DRAWN_COHORTS = 50
"""Those with the most events."""
_RATIO = ["hazard_ratio", "lower", "upper", "p_value"]
_CURVES = "Patients above and below the median score of their cohort, unadjusted, with 95% limits. Ticks are censored."
_RISK_TIMES = 7
_REPORTS: WeakKeyDictionary[Result, "HazardReport"] = WeakKeyDictionary()


def endpoint_name(endpoint: str) -> str:
    """An end point as a sentence names it."""
    return "an end point that is not stated" if endpoint == NOT_STATED else ENDPOINTS.get(endpoint, endpoint)


def scoring_sentence(methods: Sequence[str]) -> str:
    """How signatures were scored. Two methods mean that lone genes stood beside ranked signatures."""
    if len(methods) > 1:
        return f"A signature's level in a sample was {SCORING['rank']}, and a lone gene's was its log2 value."
    return f"A signature's level in a sample was {SCORING[methods[0]]}."


def ratio_words(row: Any, prefix: str = "") -> str:
    """A row's hazard ratio with its limits and p-value."""
    ratio, lower, upper, p = (row[prefix + column] for column in _RATIO)
    p_words = "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"
    return f"{ratio:.2f} (95% limits {lower:.2f} to {upper:.2f}, {p_words})"


def write_figures(path: str, charts: Sequence[Chart]) -> None:
    """Write one HTML file that shows the charts, and needs no network."""
    import plotly.io

    parts = ['<!doctype html><meta charset="utf-8"><title>exprlake</title>']
    parts.append('<body style="font-family: system-ui, sans-serif; max-width: 56rem; margin: auto">')
    for number, chart in enumerate(charts):
        plot = plotly.io.to_html(chart.figure, full_html=False, include_plotlyjs=number == 0, default_height=None)
        parts.append(f"<figure>{plot}<figcaption>{html.escape(chart.caption)}</figcaption></figure>")
    with replacing(absolute(path)) as stream:
        stream.write("\n".join(parts).encode())


class HazardReport:
    """One run's hazards, for people to read."""

    def __init__(self, hazards: Hazards) -> None:
        self.hazards = hazards
        self.facts = hazards.facts

    @classmethod
    def of(cls, result: Result) -> Self:
        """Of a stored result. It raises ``InputError`` if no signature was tested on survival."""
        if "hazards" not in result.facts:
            raise InputError("No signature was tested on survival in this analysis.")
        if result not in _REPORTS:
            models, pooled, terms, scores = map(result.frame, ("models", "pooled", "terms", "scores"))
            _REPORTS[result] = cls(Hazards(models, pooled, terms, scores, result.facts["hazards"]))
        return _REPORTS[result]  # type: ignore[return-value]

    @property
    def other(self) -> str:
        """The prefix of the columns of the model that is not the primary one."""
        return "adjusted_" if self.facts["model"] == "alone" else "alone_"

    @cached_property
    def cohorts(self) -> pd.DataFrame:
        """A row for each signature and cohort, with the two models side by side."""
        return self._side_by_side(self.hazards.models, ["signature", "cohort"])

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """The same for the random-effects estimates. ``cohort`` names the pool."""
        rows = self.hazards.pooled[self.hazards.pooled["method"] == "random effects"]
        rows = self._side_by_side(rows, ["signature", "endpoint", "tumour_type"])
        types = rows.groupby(["signature", "endpoint"])["tumour_type"].transform("size")
        rows = rows[(rows["tumour_type"] != ALL_TYPES) | (types > 2)]  # else it repeats the only type's row
        is_widest = (rows["tumour_type"] == ALL_TYPES) | (types[rows.index] <= 2)
        names = ("pooled (" + rows["tumour_type"] + ")").mask(is_widest, "pooled")
        return rows.assign(cohort=names, status="ok")

    @cached_property
    def signatures(self) -> list[str]:
        """Those that could be tested somewhere, in the order given."""
        return list(self.cohorts["signature"][self.cohorts["status"] == "ok"].unique())

    def table(self) -> pd.DataFrame:
        """Each signature's cohorts, and then its estimates over several."""
        pooled = self.pooled[self.pooled["cohorts"] > 1]
        overlap = pooled["overlapping"].astype(str) + " of " + pooled["cohorts"].astype(str) + " cohorts"
        rows = pd.concat([self.cohorts, pooled.assign(overlap=overlap.where(pooled["overlapping"] > 0))])
        rows = rows.iloc[np.argsort(rows["signature"].factorize()[0], kind="stable")]
        other = self.other
        columns = ["signature", "cohort", "endpoint", *_RATIO, f"{other}hazard_ratio", "c_index", "random_p", "status"]
        columns += ["samples", "events", *(other + column for column in [*_RATIO[1:], "c_index"])]
        columns += ["i_squared", "heterogeneity_p", "proportional_p", "tumour_type", "coverage", "covariates"]
        return rows[[*columns, "overlap", "remark"]].reset_index(drop=True)

    def require_an_estimate(self) -> None:
        """Stop, with the reasons, if nothing could be tested."""
        if not (self.hazards.models["status"] == "ok").any():
            raise InputError(f"Nothing could be tested. {' '.join(self._failures(self.cohorts))}")

    def sentences(self, signatures: Sequence[str] | None = None) -> list[str]:
        """The findings: for the first few signatures, one sentence for each end point."""
        chosen = list(signatures or self.signatures[:DESCRIBED_SIGNATURES])
        widest = self.pooled[self.pooled["cohort"] == "pooled"].sort_values("events", ascending=False, kind="stable")
        lines = []
        for name in chosen:
            for row in widest[widest["signature"] == name].to_dict("records"):
                lines.append(f"{name}, {self._pool_words(row)}: {self._finding(row)}")
        if not signatures and len(self.signatures) > len(chosen):
            lines.append(f"The tables have {counted(len(self.signatures) - len(chosen), 'more signature')}.")
        return lines

    def notes(self) -> list[str]:
        """What changes how the findings are read. Lesser remarks stay in the table of models."""
        of_first_signature = self.cohorts[self.cohorts["signature"] == self.cohorts["signature"].iloc[0]]
        notes = self._failures(of_first_signature[of_first_signature["status"] != "ok"])
        if (self.pooled.loc[self.pooled["endpoint"] == NOT_STATED, "cohorts"] > 1).any():
            notes.append(
                "Cohorts with no endpoint label are pooled with each other, though they may count different events. "
                "Add that label by exprlake ingest --samples."
            )
        overlapping = self.cohorts["cohort"][self.cohorts["overlap"].notna()].unique()
        if len(overlapping):
            notes.append(
                f"These helped derive the signature, so are pooled only if no other can be: {few(overlapping)}."
            )
        return notes

    def methods(self) -> str:
        """The paragraph for Methods."""
        facts = self.facts
        text = (
            f"{scoring_sentence(facts['scoring'])} Levels were tested in {counted(facts['patients'], 'patient')} of "
            f"{counted(facts['studies'], 'study', 'studies')}, by a Cox model for each cohort with "
            f"{facts['ties'].capitalize()}'s rule for ties. Hazard ratios are {PER[facts['per']]}"
        )
        if facts["covariates"]:
            selection = " and backward selection kept them" if facts["model"] == "stepwise" else ""
            text += f", alone and adjusted for {', '.join(facts['covariates'])} where a cohort had them{selection}."
        else:
            text += ", with no covariates."
        if (self.pooled["cohorts"] > 1).any():
            text += " Cohorts with the same end point were pooled by DerSimonian and Laird's random effects."
        if facts["random_sets"]:
            text += f" Each signature was compared with {facts['random_sets']:,} random ones of its size and weights."
        return text

    def forest(self, signature: str | None = None) -> Drawing:
        """A signature's hazard ratio in each cohort and pooled, under a heading for each end point."""
        signature = self._signature(signature)
        cohorts = self.cohorts[(self.cohorts["signature"] == signature) & (self.cohorts["status"] == "ok")]
        cohorts = cohorts.loc[cohorts["events"].astype(int).nlargest(DRAWN_COHORTS).index]
        pooled = self.pooled[(self.pooled["signature"] == signature) & (self.pooled["cohorts"] > 1)]
        rows = pd.concat([cohorts.assign(is_pooled=False), pooled.assign(is_pooled=True)], ignore_index=True)
        rows["is_last"] = rows["cohort"] == "pooled"
        rows = rows.sort_values(["endpoint", "is_last", "tumour_type", "is_pooled", "cohort"])
        rows["place"] = np.arange(len(rows)) + 1.5 * (rows["endpoint"].factorize()[0] + 1)
        marks = np.where(rows["overlap"].notna(), " *", "")
        labels = [shortened(name, 28) for name in rows["cohort"]] + marks.astype(object)
        labels += " (" + rows["events"].astype(int).astype(str).to_numpy(object) + ")"

        is_alone = self.facts["model"] == "alone"
        alone = "" if is_alone else self.other
        adjusted = self.other if is_alone else ""
        if self.facts["covariates"]:
            traces = [_intervals(rows, alone, "alone", DOWN, -0.17), _intervals(rows, adjusted, "adjusted", UP, 0.17)]
        else:
            traces = [_intervals(rows, alone, "alone", DOWN, 0.0)]
        headings = [
            {"text": endpoint_name(str(endpoint)), "x": 0, "xref": "paper", "xanchor": "left", "y": place - 1}
            | {"showarrow": False, "font": {"size": 12, "weight": 600}, "bgcolor": "white"}
            for endpoint, place in rows.groupby("endpoint")["place"].min().items()
        ]
        estimates = np.log10(np.concatenate([trace["x"] for trace in traces]))
        # One cohort with a handful of events must not squeeze the rest.
        limits = np.log10(rows[["lower", "upper", f"{self.other}lower", f"{self.other}upper"]].to_numpy(float))
        low = max(np.nanmin(limits), np.nanmin(estimates) - 0.3)
        high = min(np.nanmax(limits), np.nanmax(estimates) + 0.3)
        return figure(
            traces,
            f"{signature} and survival",
            f"hazard ratio {PER[self.facts['per']]}",
            xaxis=ratio_axis(min(low, 0) - 0.05, max(high, 0) + 0.05),
            yaxis={"tickvals": rows["place"], "ticktext": labels, "range": [rows["place"].max() + 0.8, -0.3]}
            | {"showgrid": False, "zeroline": False},
            shapes=[rule("x", 1, GREY, dash="dot")],
            annotations=headings,
            height=int(max(260, 150 + 24 * rows["place"].max())),
            showlegend=len(traces) > 1,
        )

    def kaplan_meier(self, signature: str | None = None, cohort: str | None = None) -> Drawing:
        """Survival above and below the median score: in one cohort, or by default in the largest pool of one type."""
        signature = self._signature(signature)
        if cohort is not None:
            rows = self.cohorts[(self.cohorts["signature"] == signature) & (self.cohorts["status"] == "ok")]
            if cohort not in set(rows["cohort"]):
                raise InputError(
                    f"There is nothing to draw for cohort '{cohort}'.{did_you_mean(cohort, rows['cohort'])}"
                )
            return self._curves(rows[rows["cohort"] == cohort])
        return self._curves(self._pools_by_events(signature)[0])

    def charts(self, signature: str, curves: int = 2) -> list[Chart]:
        """A signature's forest, and its curves in the pools with the most events."""
        caption = "Bars are 95% limits, diamonds are pooled estimates, and the number of events is in brackets."
        if self.facts["covariates"]:
            caption += f" The adjusted model has those of {', '.join(self.facts['covariates'])} that a cohort records."
        if self.cohorts["overlap"].notna().any():
            caption += " A star marks a cohort that helped derive the signature."
        if self.facts["cohorts"] > DRAWN_COHORTS:
            caption += f" The {DRAWN_COHORTS} cohorts with the most events are drawn; all are pooled."
        pools = self._pools_by_events(signature)[:curves]
        return [Chart(self.forest(signature), caption, wide=True), *(Chart(self._curves(p), _CURVES) for p in pools)]

    def blocks(self, signatures: Sequence[str]) -> Blocks:
        """Figures for the first few of these signatures, and tables for all of them."""
        drawn = [name for name in signatures if name in self.signatures][:DRAWN_SIGNATURES]
        rows = self.table()
        rows = rows[rows["signature"].isin(signatures)]
        is_pooled = ~rows["cohort"].isin(self.cohorts["cohort"])
        pooled = rows[is_pooled].drop(columns=["cohort", "status"])
        pooled.insert(1, "tumour_type", pooled.pop("tumour_type"))  # it tells the pools of one end point apart
        ratios = f"Hazard ratios are {PER[self.facts['per']]}."
        return [
            *(chart for name in drawn for chart in self.charts(name)),
            Grid(pooled, f"Pooled within each end point. {ratios}"),
            Grid(rows[~is_pooled], f"Each cohort. {ratios}", "cohort"),
        ]

    def cohorts_with_pages(self) -> list[str]:
        """The cohorts with the most events."""
        events = self.cohorts.groupby("cohort")["events"].max().fillna(0).astype(int)
        return sorted(events.nlargest(DRAWN_COHORTS).index)

    def cohort_blocks(self, cohort: str) -> Blocks:
        """What one cohort's page says of survival."""
        rows = self.cohorts[self.cohorts["cohort"] == cohort]
        blocks: Blocks = []
        for row in rows[:DESCRIBED_SIGNATURES].to_dict("records"):
            if row["status"] != "ok":
                blocks.append(f"{row['signature']} could not be tested here. {row['remark']}.")
                continue
            blocks.append(
                f"{row['signature']}, in {counted(int(row['samples']), 'patient')} followed for "
                f"{endpoint_name(row['endpoint'])} ({counted(int(row['events']), 'event')}): {self._finding(row)}"
            )
            if pd.notna(row["overlap"]):
                blocks.append(f"This cohort is no independent test: {row['overlap']}.")
            blocks.append(Chart(self.kaplan_meier(row["signature"], cohort), _CURVES))
        if len(rows):
            models = self.hazards.models[self.hazards.models["cohort"] == cohort]
            shown = ["signature", "model", *_RATIO, "c_index", "samples", "events", "covariates", "status", "remark"]
            blocks.append(Grid(models[shown], "Each signature in each model."))
        if self.facts["covariates"]:
            terms = self.hazards.terms[self.hazards.terms["cohort"] == cohort]
            blocks.append(Grid(terms.drop(columns="cohort"), "Every coefficient of the adjusted models."))
        return blocks

    def _side_by_side(self, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        is_primary = rows["model"] == self.facts["model"]
        rows = rows.astype(dict.fromkeys(keys, object))  # pandas cannot join empty columns of Arrow text
        second = rows[~is_primary].set_index(keys)
        both = rows[is_primary].join(second[[*_RATIO, "c_index"]].add_prefix(self.other), on=keys)
        if "covariates" in both and self.facts["model"] == "alone":
            both = both.drop(columns="covariates").join(second["covariates"], on=keys)
        return both

    def _failures(self, rows: pd.DataFrame) -> list[str]:
        return [
            f"Not tested in {few(cohorts.unique(), 8)}: {str(remark)[0].lower()}{str(remark)[1:]}."
            for remark, cohorts in rows.groupby("remark")["cohort"]
        ]

    def _pool_words(self, row: Any) -> str:
        kind = "" if row["tumour_type"] in (ALL_TYPES, "unknown") else f"{row['tumour_type']} "
        cohorts = counted(int(row["cohorts"]), f"{kind}cohort")
        if row["overlapping"]:
            cohorts += " that helped derive it"
        return f"for {endpoint_name(row['endpoint'])} in {cohorts} ({counted(int(row['events']), 'event')})"

    def _finding(self, row: Any) -> str:
        is_alone = self.facts["model"] == "alone"
        alone = "" if is_alone else self.other
        adjusted = self.other if is_alone else ""
        estimates = []
        if pd.notna(row[f"{alone}hazard_ratio"]):
            estimates.append(ratio_words(row, alone))
        covariates = row.get("covariates", "clinical covariates" if self.facts["covariates"] else None)
        if pd.notna(covariates) and pd.notna(row[f"{adjusted}hazard_ratio"]):
            estimates.append(f"{ratio_words(row, adjusted)} adjusted for {covariates}")
        checks = [f"C-index {row['c_index']:.2f}"]
        if pd.notna(row.get("i_squared")):
            checks.append(f"I² {row['i_squared']:.0%}")
        if pd.notna(row["random_p"]):
            checks.append(f"p = {row['random_p']:.2g} against random signatures")
        return f"the hazard ratio {PER[self.facts['per']]} is {', or '.join(estimates)}. {'; '.join(checks)}."

    def _signature(self, wanted: str | None) -> str:
        if not self.signatures:
            raise InputError("No signature could be tested in any cohort.")
        if wanted is not None and wanted not in self.signatures:
            raise InputError(f"No signature '{wanted}' was tested.{did_you_mean(wanted, self.signatures)}")
        return wanted or self.signatures[0]

    def _pools_by_events(self, signature: str) -> list[pd.DataFrame]:
        """The cohorts of each end point and tumour type. The order follows their events, never their result."""
        rows = self.cohorts[(self.cohorts["signature"] == signature) & (self.cohorts["status"] == "ok")]
        if rows["overlap"].isna().any():
            rows = rows[rows["overlap"].isna()]
        pools = [pool for _, pool in rows.groupby(["endpoint", "tumour_type"])]
        return sorted(pools, key=lambda pool: -pool["events"].sum())

    def _curves(self, cohorts: pd.DataFrame) -> Drawing:
        first = cohorts.iloc[0]
        scores = self.hazards.scores
        scores = scores[(scores["signature"] == first["signature"]) & scores["cohort"].isin(cohorts["cohort"])]
        scores = scores.dropna(subset=["score", "time"])
        is_high = above_median(scores)
        times = _round_times(scores["time"].max())
        traces: list[Trace] = []
        at_risk = []
        for name, patients, colour, height in (
            ("low", scores[~is_high], DOWN, -0.06),
            ("high", scores[is_high], UP, -0.13),
        ):
            if len(patients):
                traces += _survival_traces(patients, f"{name} ({len(patients)})", colour)
            style = {"y": height, "showarrow": False, "font": {"color": colour, "size": 11}, "xanchor": "left"}
            at_risk += [{"x": time, "text": str((patients["time"] >= time).sum())} | style for time in times]
        in_margin = {"x": 0, "xref": "paper", "xanchor": "right", "y": -0.095, "font": {"size": 11}}
        at_risk.append({"text": "at risk", "showarrow": False} | in_margin)
        place = first["cohort"] if len(cohorts) == 1 else f"{len(cohorts)} {first['tumour_type']} cohorts"
        return figure(
            traces,
            f"{first['signature']} in {place}",
            self.facts["time"],
            ENDPOINTS.get(first["endpoint"], "share without an event"),
            xaxis={"tickvals": times, "zeroline": False},
            yaxis={"range": [-0.18, 1.03], "tickvals": [0, 0.25, 0.5, 0.75, 1]},
            annotations=at_risk,
        )


def above_median(scores: pd.DataFrame) -> pd.Series:
    """Whether each row's ``score`` is above the median of its ``cohort``."""
    return scores["score"] > scores.groupby("cohort")["score"].transform("median")


def ratio_axis(low: float, high: float) -> dict[str, Any]:
    """A logarithmic axis between these powers of ten, with ticks that suit its width."""
    ticks = [0.2, 0.33, 0.5, 0.67, 1, 1.5, 2, 3, 5] if high - low < 1.3 else [0.01, 0.1, 0.3, 1, 3, 10, 30, 100]
    return {"type": "log", "tickvals": ticks, "range": [low, high]}


def _round_times(last: float) -> np.ndarray:
    """A handful of evenly spaced times from 0, in whole years if they are months."""
    steps = np.array([0.1, 0.5, 1, 2, 6, 12, 24, 36, 60, 120, 365, 730, 1825, 3650, max(last, 3650)])
    return np.arange(0, max(last, 0.1), steps[np.searchsorted(steps, last / _RISK_TIMES)])


def band(x: np.ndarray, lower: Any, upper: Any, colour: str) -> Trace:
    """A shaded area between two curves."""
    outline = np.concatenate([x, x[::-1]]), np.concatenate([lower, np.asarray(upper)[::-1]])
    return line(*outline, width=0, fill="toself", fillcolor=colour, opacity=0.15)


def _survival_traces(patients: pd.DataFrame, name: str, colour: str) -> list[Trace]:
    curve = kaplan_meier(patients["time"], patients["event"])
    time = np.append(0, curve["time"].repeat(2))

    def steps(column: str) -> np.ndarray:
        return np.append([1, 1], curve[column].fillna(0).repeat(2))[:-1]

    censored = curve[curve["censored"] > 0]
    ticks = {"symbol": "line-ns-open", "size": 7, "color": colour}
    return [
        band(time, steps("lower"), steps("upper"), colour),
        line(time, steps("survival"), colour, name=name),
        points(censored["time"], censored["survival"], marker=ticks, showlegend=False),
    ]


def _intervals(rows: pd.DataFrame, prefix: str, name: str, colour: str, shift: float) -> Trace:
    """One model's hazard ratios with limits, from the columns with this ``prefix``, moved down by ``shift``."""
    ratio, lower, upper = (rows[prefix + column].to_numpy(float) for column in _RATIO[:3])
    limits = {"array": upper - ratio, "arrayminus": ratio - lower, "color": colour, "thickness": 1.2, "width": 0}
    marker = {
        "color": colour,
        "symbol": np.where(rows["is_pooled"], "diamond", "square"),
        "size": np.where(rows["is_pooled"], 11, 7),
    }
    text = [f"{row['cohort']}, {name}: {ratio_words(row, prefix)}" for row in rows.to_dict("records")]
    hover = {"text": text, "hovertemplate": "%{text}<extra></extra>"}
    return points(ratio, rows["place"] + shift, name=name, error_x=limits, marker=marker, **hover)
