"""A condition selects the rows that Spark SQL would."""

import pyarrow as pa
import pytest

from exprlake.compendium.conditions import filter_rows

NAMES = ["A_01", "AB01", "A%1", "a_02", "A\\01", None]
CONDITIONS = {
    r"sample like 'A\_0%'": ["A_01"],
    r"sample like 'A_0%'": ["A_01", "AB01", "A\\01"],
    r"sample ilike 'a\_%' and sample <> ''": ["A_01", "a_02"],
    r"sample not like '%\%%'": ["A_01", "AB01", "a_02", "A\\01"],
    r"sample like 'A!_%' escape '!'": ["A_01"],
    r"sample like 'A\\\\%'": ["A\\01"],
    r"sample like any ('A\_%', 'a\_%')": ["A_01", "a_02"],
    r"sample rlike '^A\\w\\d+$'": ["A_01", "AB01"],
}


@pytest.mark.parametrize("where", CONDITIONS)
def test_escapes(where):
    assert filter_rows(pa.table({"sample": NAMES}), where)["sample"].to_pylist() == CONDITIONS[where]


@pytest.mark.spark
def test_the_expected_rows_are_sparks(spark):
    frame = spark.createDataFrame([[name] for name in NAMES], "sample string")
    rows = frame.selectExpr("sample", *CONDITIONS).collect()
    assert [[row[0] for row in rows if row[place + 1]] for place in range(len(CONDITIONS))] == [*CONDITIONS.values()]
