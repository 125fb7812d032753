import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake.compendium.arrays import joint
from exprlake.compendium.arrays import study as stored_study
from exprlake.stats.arrays import rma
from tests import chips
from tests.builders import files_of, stored
from tests.chips import calvin_cel, folder_of_arrays, put, scan, text_cel
from tests.compendium.arrays.helpers import quality, same
from tests.shared_data import shared


@pytest.mark.parametrize(
    ("folder", "layout"),
    [("hgu95av2", "HG_U95Av2_ENTREZG.CDF.gz"), ("hu6800", "Hu6800.CDF.gz"), ("test3", "Test3.text.CDF.gz")],
)
def test_real_arrays_match_affy(lake, folder, layout):
    folder = shared(f"cel/{folder}")
    lake.ingest(folder, cdf=folder / layout, study="A")
    expected, qc = (pd.read_csv(folder / f"reference/{name}.tsv.gz", sep="\t", index_col=0) for name in ("rma", "qc"))
    found = stored(lake, level="probe").rename(columns=lambda name: name.partition(".")[0])
    assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-5)

    ours, qc = quality(lake).query("status == 'stored'"), qc.loc[found.columns]
    if folder.name != "test3":  # this reference is not affy's, and cuts a side of 126 into other zones than affy does
        assert_allclose(ours.background, qc.avg_background, rtol=1e-5)
    assert_allclose(5 * ours.scale_factor, qc.scale_factor_500, rtol=1e-5)
    assert_allclose(ours.percent_present, qc.percent_present, atol=1e-4)
    assert_allclose(ours.degradation_slope, qc.rna_deg_slope, atol=1e-6)
    assert quality(lake).status.eq("duplicate").sum() == 3 * (folder.name == "test3")


def test_joint_values_do_not_depend_on_containers_order_or_tiling(tmp_path, cdf, monkeypatch):
    layout, lakes = chips.layout(), [xl.Lake(tmp_path / name) for name in "ab"]
    lakes[0].ingest(folder_of_arrays(tmp_path / "binary", range(7)), cdf=cdf, study="A")
    for module, name, size in [
        (joint, "ARRAYS_AT_ONCE", 2),
        (joint, "BLOCK_VALUES", 5000),
        (stored_study, "ARRAYS_PER_FILE", 3),
    ]:
        monkeypatch.setattr(module, name, size)
    files = [put(tmp_path / f"GSM{i}.cel.gz", (text_cel, calvin_cel)[i % 2](scan(i))) for i in range(7)]
    lakes[1].ingest(files[::-1], cdf=put(tmp_path / "t.cdf", chips.text_cdf()), study="A")

    expected = rma(np.stack([scan(i)[*layout.pm_yx] for i in range(7)]), layout.sizes_g)
    for lake in lakes:
        assert_allclose(stored(lake).loc[layout.names_g], expected, atol=1e-4)
    assert_allclose(*(quality(lake)[["rle_iqr", "nuse_median"]] for lake in lakes), atol=1e-5)
    assert not [path for path in files_of(lakes[1]) if "_scratch" in path]


def test_a_joint_study_grows_by_reading_its_earlier_files_again(tmp_path, lake, cdf):
    first, second = folder_of_arrays(tmp_path / "a", [0, 2]), folder_of_arrays(tmp_path / "b", [1, 3])
    whole = xl.Lake(tmp_path / "whole")
    whole.ingest([first, second], cdf=cdf, study="A")
    lake.ingest(first, cdf=cdf, study="A")
    moved = first.rename(tmp_path / "moved")
    with pytest.raises(xl.InputError, match=r"must be read again.*GSM0\.CEL \(no such file\)"):
        lake.ingest(second, cdf=cdf, study="A")
    put(moved / "GSM0.CEL.gz", (moved / "GSM0.CEL").read_bytes())
    (moved / "GSM0.CEL").unlink()
    lake.ingest([moved, second / "GSM1.CEL"], cdf=cdf, study="A")
    lake.ingest(second / "GSM3.CEL", cdf=cdf, study="A")
    same(stored(lake), stored(whole))


def test_gcrma_takes_sequences_from_the_table_or_beside_a_cdf(tmp_path, lake, cdf):
    folder, table = folder_of_arrays(tmp_path / "cel", range(4)), put(tmp_path / "probes.tsv", chips.probe_table())
    with pytest.raises(xl.InputError, match="has no probe sequences"):
        lake.ingest(folder, cdf=cdf, study="A", normalize="gcrma")
    lake.ingest(folder, cdf=cdf, study="A")
    plain = stored(lake)
    assert lake.ingest(folder, cdf=cdf, study="A", sequences=table).actions == {"A": "replaced"}
    assert lake.ingest(folder, cdf=table, study="A", min_probes=1, normalize="gcrma").actions == {"A": "unchanged"}
    absent = chips.probes().query("level == 0").name.unique()
    assert stored(lake).loc[absent].std().max() < 0.5 * plain.loc[absent].std().min()


@pytest.mark.spark
def test_spark_gives_the_same_values(tmp_path, spark, frozen, cdf, training):
    lake, folder = xl.Lake(tmp_path / "spark", spark), folder_of_arrays(tmp_path / "cel", range(3))
    lake.freeze(training[0], cdf=cdf, samples=training[1])
    for method in ("frozen", "rma"):
        for each in (lake, frozen):
            each.ingest(folder, cdf=cdf, study="A", normalize=method)
        same(stored(lake), stored(frozen))


def test_ingesting_again_repairs_a_damaged_study_from_all_its_arrays(lake, tmp_path, cdf):
    lake.ingest(folder_of_arrays(tmp_path / "first", range(4)), cdf=cdf, study="A")
    later = folder_of_arrays(tmp_path / "later", range(4, 6))
    lake.ingest(later, cdf=cdf, study="A")
    values = stored(lake, level="probe")
    lake.storage.delete(lake.snapshot().files("expression")[0].path)
    assert lake.ingest(later, cdf=cdf, study="A").actions == {"A": "repaired"}
    assert_allclose(stored(lake, level="probe"), values)
