"""One definition of the samples and of the contrast, for every job."""

import pandas as pd
import pytest

from exprlake import InputError
from exprlake.analyses.context import query_context
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.contrast import Contrast
from exprlake.compendium.selection import patients_of
from tests.builders import fill, matrix

LABELS = pd.DataFrame(
    {
        "study": ["a"] * 4 + ["b"] * 2,
        "sample": [f"S{number}" for number in range(6)],
        "disease": ["cancer", "normal", "other", "cancer", "cancer", "normal"],
        "material": ["tissue"] * 4 + ["cell line"] * 2,
        "exclude": [None, None, None, "degraded", None, None],
        "grade": [1, 2, 3, 1, 2, 3],
    }
)


@pytest.fixture
def context(lake):
    with query_context(fill(lake, LABELS, matrix()), AnalysisSettings()) as context:
        yield context


def test_every_sample_gets_a_role_or_a_reason(context):
    context.select_sides(None, "disease")
    roles = context.selection.roles()
    assert roles["sample"].tolist() == LABELS["sample"].tolist()
    assert roles["role"].fillna(roles["reason"]).tolist() == [
        "cancer",
        "normal",
        "that are neither cancer nor normal",
        "marked in the exclude column: degraded",
        "whose material is cell line",
        "whose material is cell line",
    ]


@pytest.mark.parametrize(("where", "count"), [("material is not null", 5), ("study = 'b'", 2), ("grade > 0", 3)])
def test_cell_lines_stay_when_they_are_asked_for(context, where, count):
    assert len(context.select(where)) == count


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("disease",), "cancer against normal"),
        (("disease", "CANCER", "rest"), "cancer against non-cancer"),
        (("material", "tissue"), "tissue against cell line"),
        (("grade",), "one unit of grade"),
        (("grade", "3", "1"), "3 against 1"),
    ],
)
def test_contrasts(given, expected):
    assert str(Contrast.resolve(LABELS, *given)) == expected


@pytest.mark.parametrize(
    ("given", "message"), [(("material",), "Name two levels"), (("disease", "normal"), "are both normal")]
)
def test_a_contrast_needs_two_sides(given, message):
    with pytest.raises(InputError, match=message):
        Contrast.resolve(LABELS, *given)


def test_patients_are_told_apart_by_study():
    samples = LABELS.assign(patient=["1", "1", None, "S2", "1", None])
    assert patients_of(samples).tolist() == [0, 0, 1, 2, 3, 4]
