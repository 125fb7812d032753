"""Follow-up as clinical tables give it: end points, event codes and units of time.

Whatever is unambiguous becomes the labels ``time_months``, ``event`` (1 or 0) and ``endpoint``.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.errors import few
from exprlake.formats.headings import column_name
from exprlake.formats.numerals import NO_NUMBER

ENDPOINTS = {
    "OS": "overall survival",
    "DSS": "disease-specific survival",
    "PFS": "progression-free survival",
    "DFS": "disease-free survival",
    "DMFS": "distant-metastasis-free survival",
}
"""Where a table has several, the first of them becomes ``time_months`` and ``event``."""
MONTHS_IN = {"day": 12 / 365.25, "week": 12 * 7 / 365.25, "month": 1.0, "year": 12.0}
MAX_MONTHS = 600
"""A longer follow-up can only be in days."""

_ENDPOINT_WORDS = {
    "DMFS": r"dmfs|mfs|ddfs|drfs|distant (metastas[ie]s|relapse|recurrence)|metastasis(?= free)",
    "DSS": r"dss|css|bcss|(disease|(breast )?cancer|cause) specific",
    "PFS": r"pfs|pfi|progression",
    "DFS": r"dfs|dfi|rfs|rfi|efs|(disease|event)(?= free)|relapse|recurrence",
    "OS": r"os|overall|death|dead|vital",
}
_UNIT = re.compile(r"\b(?:(day|week|month|year)s?|(mos?|mths?)|(yrs?))\b")
_TIME_WORDS = frozenset({"time", "t", "futime", "survival", "surv", "follow", "up", "followup", "fu", "interval"})
_EVENT_WORDS = frozenset({"event", "e", "status", "fustat", "ind", "indicator"})
_FILLERS = frozenset({"free", "in", "to", "of", "ch1"})
_HAS_EVENT = {"yes", "y", "true", "event", "dead", "deceased", "death", "died", "relapse", "relapsed", "recurred"}
_HAS_EVENT |= {"recurrence", "progressed", "progression", "recurred/progressed"}
_NO_EVENT = {"no", "n", "false", "censored", "alive", "living", "no event", "no relapse", "no recurrence"}
_NO_EVENT |= {"diseasefree", "disease free", "relapse free", "recurrence free", "progressionfree", "progression free"}
_CODE_OF_WORD = dict.fromkeys(_HAS_EVENT, 1.0) | dict.fromkeys(_NO_EVENT, 0.0)
_UNKNOWN = {word.lower() for word in NO_NUMBER} | {"unknown", "not reported", "not available"}


def endpoint_code(text: str) -> str:
    """The key in ``ENDPOINTS`` of an end point's name or abbreviation. Any other text comes back as it is.

    >>> [endpoint_code(text) for text in ("Overall survival", "PFI", "relapse", "distant metastasis", "response")]
    ['OS', 'PFS', 'DFS', 'DMFS', 'response']
    """
    endpoint, rest = _split_endpoint(_words(text))
    return endpoint if endpoint and set(rest.split()) <= _TIME_WORDS | _FILLERS else text


def event_codes(cells: pd.Series, cohorts: pd.Series | None = None) -> pd.Series:
    """1 for an event, 0 for censoring, and NaN for whatever is missing or is not understood.

    It understands 0 and 1, words such as ``Dead`` and ``Alive``, cBioPortal's ``1:DECEASED``, and, in a cohort that has
    both and no other number, R's 1 for censoring and 2 for an event. ``cohorts`` gives each cell's; by default they are
    of one.

    >>> event_codes(pd.Series(["Dead", "0:LIVING", "lost"])).tolist(), event_codes(pd.Series([1, 2])).tolist()
    ([1.0, 0.0, nan], [0.0, 1.0])
    """
    places, distinct = pd.factorize(cells)
    text = pd.Series([str(cell).strip().lower().replace("-", " ", 1) for cell in distinct], dtype=object)
    numbers = pd.to_numeric(text.str.replace(r"^([01]) ?:.*", r"\1", regex=True), errors="coerce")
    is_negative = np.array([str(cell).startswith("-") for cell in distinct], dtype=bool)
    numbers = numbers.mask(is_negative).fillna(text.map(_CODE_OF_WORD).astype(float))
    codes = pd.Series(np.append(numbers.to_numpy(float), np.nan)[places], index=cells.index)
    by_cohort = codes.groupby(_cohort_numbers(cells, cohorts))
    codes -= (by_cohort.transform("min") == 1) & (by_cohort.transform("max") == 2)
    return codes.where(codes.isin([0, 1]))


class FollowUpColumns(NamedTuple):
    """What was made of a table's follow-up."""

    labels: dict[str, pd.Series]
    """The labels to add or replace, as text on the table's index."""
    notes: list[str]


class _Outcome(NamedTuple):
    """One end point of a table."""

    months: pd.Series
    events: pd.Series
    columns: tuple[str, ...]
    """The names of those that gave it."""


def follow_up(table: pd.DataFrame, cohorts: pd.Series | None = None) -> FollowUpColumns:
    """The standard labels of follow-up that a table of text implies and does not have.

    Each end point gives a pair such as ``os_months`` and ``os_event``, and the first gives ``time_months``, ``event``
    and ``endpoint`` too. A column ``event`` in other codes is replaced, and kept as ``event_as_given``.
    """
    columns = {column_name(str(heading)): cells for heading, cells in reversed(list(table.items()))}
    columns = dict(reversed(columns.items()))
    labels: dict[str, pd.Series] = {}
    notes: list[str] = []
    outcomes = dict(_outcomes(columns, cohorts, notes))

    # A column that the table has under a standard name must never be paired with another end point's.
    standard = {"time_months", "event"} & columns.keys()
    fitting = [name for name in ("", *ENDPOINTS) if name in outcomes and standard <= set(outcomes[name].columns)]
    for endpoint, outcome in outcomes.items():
        if endpoint and list(outcomes) != fitting[:1]:
            labels[f"{endpoint.lower()}_months"] = _as_text(outcome.months)
            labels[f"{endpoint.lower()}_event"] = _as_text(outcome.events)
    if fitting and len(standard) < 2:
        endpoint = fitting[0]
        outcome = outcomes[endpoint]
        labels["time_months"] = _as_text(outcome.months)
        labels["event"] = _as_text(outcome.events)
        if endpoint:
            labels["endpoint"] = pd.Series(endpoint, table.index, dtype=object).where(outcome.months.notna(), "")
        meaning = ENDPOINTS.get(endpoint, "end point not stated")
        notes.append(f"The labels time_months and event ({meaning}) are from {', '.join(outcome.columns)}.")
    labels = {name: cells for name, cells in labels.items() if name not in columns}

    for name in ("event", *(f"{endpoint.lower()}_event" for endpoint in outcomes)):
        if name in columns and "time_months" in columns | labels:
            labels |= _recoded(name, columns[name], cohorts, notes)
    if "endpoint" in columns:
        codes = {text: endpoint_code(text) for text in columns["endpoint"].dropna().unique()}
        labels["endpoint"] = columns["endpoint"].map(codes)
    return FollowUpColumns(labels, notes)


def _recoded(name: str, cells: pd.Series, cohorts: pd.Series | None, notes: list[str]) -> dict[str, pd.Series]:
    """Nothing, if the column has ones and zeros already, or has a code that is not understood."""
    events = _events(cells, cohorts)
    if events is None or (events.isna() | (events == _numbers(cells))).all():
        return {}
    pairs = pd.DataFrame({"given": cells, "code": events}).dropna().drop_duplicates().sort_values("code")
    meanings = ", ".join(f"{given} as {code:.0f}" for given, code in pairs.head(6).itertuples(index=False))
    notes.append(f"The codes of '{name}' were read thus, with 1 for an event: {meanings}.")
    return {name: _as_text(events), f"{name}_as_given": cells}


def _outcomes(
    columns: dict[str, pd.Series], cohorts: pd.Series | None, notes: list[str]
) -> Iterator[tuple[str, _Outcome]]:
    """Each end point that has both a time and an event, with "" for one that is not named."""
    times: dict[str, list[str]] = {}
    events: dict[str, tuple[str, pd.Series]] = {}
    for name, cells in columns.items():
        endpoint, rest = _split_endpoint(_words(name))
        words = set(_UNIT.sub("", rest).split()) - _FILLERS
        has_unit = bool(_UNIT.search(rest))
        if not words <= _TIME_WORDS | _EVENT_WORDS or not (endpoint or words):
            continue
        may_be_event = not has_unit and words <= _EVENT_WORDS | {"survival", "surv"}
        codes = _events(cells, cohorts) if may_be_event else None
        if codes is not None:
            # An end point's own event column may have been revised since the vital status was recorded.
            if endpoint not in events or events[endpoint][0] == "vital_status":
                events[endpoint] = (name, codes)
        elif endpoint and words & _EVENT_WORDS and may_be_event:
            if strays := _stray_codes(cells, cohorts):
                notes.append(f"'{name}' gives no event, as it is not known what these mean: {few(strays, 3)}.")
        # The time to a death or a relapse is known only for those who had one.
        elif not (endpoint and "to" in rest.split()) and "of" not in rest.split() and (has_unit or words != {"event"}):
            times.setdefault(endpoint, []).append(name)

    if vital := _vital_outcome(columns, events):
        yield "OS", vital
    # One plain time beside one named event belongs to it, and the other way round.
    only_events = events.keys() - times.keys()
    only_times = times.keys() - events.keys()
    if "" in only_times and len(only_events) == 1:
        times[only_events.pop()] = times.pop("")
    elif "" in only_events and len(only_times) == 1:
        events[only_times.pop()] = events.pop("")
    for endpoint, names in times.items():
        if endpoint not in events or (vital and endpoint == "OS"):
            continue
        event_name, codes = events[endpoint]
        converted = ((name, _months(name, columns[name], cohorts)) for name in names)
        name, months = next(((name, months) for name, months in converted if months is not None), (names[0], None))
        if months is not None:
            yield endpoint, _Outcome(months, codes, (name, event_name))
        elif "time_months" not in columns and _numbers(columns[name]).notna().any():
            notes.append(f"The unit of '{name}' is not known. Call it {name}_days, {name}_months or {name}_years.")


def _vital_outcome(columns: dict[str, pd.Series], events: dict[str, tuple[str, pd.Series]]) -> _Outcome | None:
    """GDC has the days to death of those who died, and the days to the last follow-up of the others."""
    last_seen = next((name for name in ("days_to_last_follow_up", "days_to_last_followup") if name in columns), None)
    if "OS" not in events or "days_to_death" not in columns or last_seen is None:
        return None
    name, died = events["OS"]
    days = _numbers(columns["days_to_death"]).where(died == 1, _numbers(columns[last_seen]))
    return _Outcome(days * MONTHS_IN["day"], died, (name, "days_to_death", last_seen))


def _events(cells: pd.Series, cohorts: pd.Series | None) -> pd.Series | None:
    """The column's event codes, unless it has none or has any other."""
    codes = event_codes(cells, cohorts)
    return codes if codes.notna().any() and not _stray_codes(cells, cohorts) else None


def _stray_codes(cells: pd.Series, cohorts: pd.Series | None) -> list[str]:
    """The words and numbers of a column that are neither event codes nor missing."""
    is_code = event_codes(cells, cohorts).notna()
    return [cell for cell in cells[~is_code].dropna().unique() if cell.lower() not in _UNKNOWN]


def _months(name: str, cells: pd.Series, cohorts: pd.Series | None) -> pd.Series | None:
    """None if neither the heading nor the numbers show the unit."""
    times = _numbers(cells)
    if times.isna().all():
        return None
    if unit := _UNIT.search(_words(name)):
        return times * MONTHS_IN[unit[1] or ("month" if unit[2] else "year")]
    longest = times.groupby(_cohort_numbers(cells, cohorts)).max().dropna()
    return times * MONTHS_IN["day"] if (longest > MAX_MONTHS).all() else None


def _cohort_numbers(cells: pd.Series, cohorts: pd.Series | None) -> np.ndarray:
    return np.zeros(len(cells), dtype=int) if cohorts is None else pd.factorize(cohorts)[0]


def _split_endpoint(words: str) -> tuple[str, str]:
    """The end point that some words name, or nothing, and the words that remain."""
    for endpoint, pattern in _ENDPOINT_WORDS.items():
        rest, mentions = re.subn(rf"\b(?:{pattern})\b", "", words)
        if mentions:
            return endpoint, rest
    return "", words


def _words(text: str) -> str:
    return column_name(text).replace("_", " ")


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce").astype(float)


def _as_text(numbers: pd.Series) -> pd.Series:
    text = [f"{number:.6g}" if np.isfinite(number) else "" for number in numbers.tolist()]
    return pd.Series(text, numbers.index, dtype=object)
