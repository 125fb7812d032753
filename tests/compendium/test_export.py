import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from exprlake.compendium import export
from exprlake.formats import matrix_writer
from tests.builders import matrix, write

READERS = {
    "tsv": lambda path: pd.read_csv(path, sep="\t", index_col=0),
    "csv.gz": lambda path: pd.read_csv(path, index_col=0),
    "gct": lambda path: pd.read_csv(path, sep="\t", skiprows=2, index_col=0).drop(columns="Description"),
    "parquet": lambda path: pd.read_parquet(path).set_index("feature"),
    "xlsx": lambda path: pd.read_excel(path, index_col=0, engine="calamine"),
}


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
@pytest.mark.parametrize("ending", READERS)
def test_studies_with_other_features_are_written_whole_however_they_are_tiled(lake, tmp_path, monkeypatch, ending):
    studies = {"a": matrix(50, ["A1", "A,2"]), "b": matrix(70, 3, seed=1)[25:]}
    lake.ingest(studies, scale="log2")
    monkeypatch.setattr(export, "_TILE_BYTES", 4 * 5 * 32)
    monkeypatch.setattr(matrix_writer, "_CELLS_AT_ONCE", 5 * 7)
    lake.export("expression", tmp_path / f"out.{ending}")

    found, expected = READERS[ending](tmp_path / f"out.{ending}"), pd.concat(studies.values(), axis=1).sort_index()
    assert (list(found.index), list(found)) == (list(expected.index), list(expected))
    assert_array_equal(found.to_numpy(np.float32), expected.to_numpy(np.float32))


def test_a_gct_file_has_genes_and_no_formulas(lake, tmp_path):
    values = pd.DataFrame({"@S": [7.5, np.nan], "T": [8, 9.25]}, index=["=p1", "p2"])
    lake.ingest(
        values, study="a", scale="log2", platforms=write(tmp_path / "p.tsv", "probe\tsymbol\n=p1\tTP53\np2\t\n")
    )
    lake.export("expression", tmp_path / "out.gct")
    lines = ["#1.2", "2\t2", "Name\tDescription\t'@S\tT", "'=p1\tTP53\t7.5\t8", "p2\tna\t\t9.25"]
    assert (tmp_path / "out.gct").read_text().splitlines() == lines
