import csv

import pyarrow as pa

from exprlake.formats.table_writer import write_table


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-", "-3.5", 'a,"b"\n', None]
    write_table(str(tmp_path / "x.csv"), [pa.table({"=name": cells, "n": [-1.5] * 6})])
    with (tmp_path / "x.csv").open(newline="") as file:
        names, numbers = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "'@SUM(A1)", "-", "-3.5", 'a,"b"\n', "")
    assert set(numbers[1:]) == {"-1.5"}
