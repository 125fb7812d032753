"""The files are R's own: see ``oracles/r_objects.R``."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exprlake import InputError
from exprlake.formats.detect import read_matrices
from exprlake.formats.matrix import Hints
from tests.formats.files import save

FOLDER = Path(__file__).parents[1] / "oracles" / "r_objects"
COUNTS_SG = 10 * np.arange(1, 13).reshape(3, 4)
CONTAINERS = ["expression_set", "geoquery", "summarized", "ranged", "exons", "dge_list", "e_list"]


def read(name, **hints):
    [matrix] = read_matrices(str(next(FOLDER.glob(f"{name}.rd*"))), Hints(**hints))
    return matrix


@pytest.mark.parametrize("name", ["matrix", "sparse", "frame", "frame_with_column", "workspace", *CONTAINERS])
def test_every_kind_of_object_gives_the_same_values(name):
    matrix = read(name)
    assert (matrix.features, matrix.samples) == (["ENSG01", "ENSG02", "ENSG03", "ENSG04"], ["S1", "S2", "S3"])
    assert_array_equal(matrix.values_sg, COUNTS_SG)
    assert matrix.values_sg.flags.writeable


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_bring_their_labels_and_genes(name):
    matrix = read(name)
    assert matrix.annotations["symbol"] == ["TP53", "CA9", "", "MYC"]
    assert matrix.descriptions["disease"] == {"S1": "cancer", "S3": "normal"}
    assert matrix.descriptions["age"] == {"S1": "61", "S2": "50"}
    assert matrix.descriptions["site"] == {"S1": "Zürich", "S3": "x"}


def test_counts_are_read_unless_another_assay_is_named():
    assert read("summarized").unit == "counts"
    assert_allclose(read("summarized", assay="tpm").values_sg, COUNTS_SG / 7, rtol=1e-6)
    with pytest.raises(InputError, match=r"has no assay 'count'. Did you mean 'counts'"):
        read("summarized", assay="count")


def test_a_missing_integer_is_not_a_number():
    assert_array_equal(read("missing").values_sg[0], [np.nan, 20, 30, 40])


@pytest.mark.parametrize(("name", "cause"), [("unnamed", "needs row names"), ("letters", "holds no matrix")])
def test_an_object_that_is_no_study_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        read(name)


@pytest.mark.parametrize("content", [(FOLDER / "frame.rds").read_bytes()[:150], b"gene\tS1\nA\t1\n", b""])
def test_a_damaged_file_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="is cut off, or is not an R object"):
        read_matrices(str(save(tmp_path / "x.rds", content)))
