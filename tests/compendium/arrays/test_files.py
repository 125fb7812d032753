import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from tests import chips
from tests.builders import files_of, stored, write
from tests.chips import binary_cel, folder_of_arrays, put, scan, text_cel
from tests.compendium.arrays.helpers import quality, same
from tests.shared_data import shared


def test_a_custom_layouts_sets_are_genes_and_not_the_makers_sets(tmp_path, lake):
    folder = shared("cel/hgu95av2")
    files = [folder / "GSM317649.CEL.gz", folder / "extra/GSM317653.CEL.gz"]
    tables = tmp_path / "platforms"
    tables.mkdir()
    for name in ("GPL8300", "entrez"):
        shutil.copy(shared(f"platforms/{name}.tsv.gz"), tables)
    with pytest.raises(xl.InputError, match=r"GSM317653\.CEL\.gz: line 83796 .* 255404"):
        lake.ingest(files, cdf=folder / "probes.tsv.gz", study="A", platforms=tables)
    assert stored(lake, level="gene").loc["CDH2"].item() == stored(lake, level="probe").loc["1000_at"].item()


def test_bad_files_are_named_and_the_others_go_on(tmp_path, lake, cdf, cli, mapped):
    folder = folder_of_arrays(tmp_path / "cel", range(3))
    put(folder / "unnamed.CEL", text_cel(scan(3), chip=None))
    faults = {
        "cut": (text_cel(scan(4))[:9000], "is cut off at line"),
        "larger": (binary_cel(np.ones((70, 90))), "the CDF is for 90 by 64"),
        "sibling": (binary_cel(scan(5), "Toy-2"), "another chip, Toy-2"),
        "blank": (binary_cel(0 * scan(6)), "blank or saturated"),
    }
    for name, (data, _) in faults.items():
        put(folder / f"{name}.CEL", data)
    command = ["ingest", "--lake", lake.storage.uri, folder, "--cdf", cdf, "--study", "A"]
    status, _, errors = cli(*command)

    assert status == 2 and list(stored(lake)) == ["GSM0", "GSM1", "GSM2", "unnamed"]
    for name, (_, cause) in faults.items():
        assert cause in next(line for line in errors.splitlines() if f"{name}.CEL" in line)
        assert cause in quality(lake).reason[name]
    before, mapped[:] = files_of(lake), []
    status, _, again = cli(*command)
    assert status == 2 and again and errors.endswith(again) and files_of(lake) == before and not mapped

    put(folder / "cut.CEL", text_cel(scan(4)))
    cli(*command, "--chip", "Toy-2")
    assert {"cut", "sibling"} < set(stored(lake)) and len(quality(lake)) == 8


def test_a_lone_array_of_a_sibling_chip_is_refused(tmp_path, lake):
    named = put(tmp_path / "HG_U95Av2_custom.cdf", chips.binary_cdf())
    for chip in ("HG_U95A", "HG_U95B"):
        with pytest.raises(xl.InputError, match=f"another chip, {chip} (?s:.*)None of its files"):
            lake.ingest(put(tmp_path / "a.CEL", binary_cel(scan(0), chip)), cdf=named, study="A")
    with pytest.raises(xl.InputError, match="another chip, Large"):
        table = put(tmp_path / "probes.tsv", chips.probe_table())
        lake.ingest(put(tmp_path / "a.CEL", binary_cel(np.tile(scan(0), 2), "Large")), cdf=table, study="A")


def test_an_archive_names_its_study_and_takes_a_sheet_of_accessions(tmp_path, lake, cdf, monkeypatch):
    with tarfile.open(tmp_path / "GSE7_RAW.tar", "w") as archive:
        for i in range(3):
            archive.add(put(tmp_path / "a.gz", text_cel(scan(i))), f"GSM{i}_liver.CEL.gz")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(xl.InputError, match="add --cdf"):
        lake.ingest("GSE7_RAW.tar", dry_run=True)
    assert "GSE7  read" in repr(lake.ingest("GSE7_RAW.tar", cdf=cdf, dry_run=True)) and not files_of(lake)
    assert set(pd.read_csv("samples.draft.tsv", sep="\t").scan_date) == {"2001-08-24"}
    sheet = write(tmp_path / "s.tsv", "sample\ttissue\nGSM2\tliver\n")
    lake.ingest("GSE7_RAW.tar", cdf=cdf, samples=sheet)
    samples = lake.frame("samples").dropna(subset="tissue")
    assert samples[["study", "sample", "platform"]].values.tolist() == [["GSE7", "GSM2_liver", chips.CHIP]]


def test_a_changed_file_replaces_its_array_and_a_namesake_does_not(tmp_path, frozen, cdf):
    folder = folder_of_arrays(tmp_path / "a", [0, 1])
    frozen.ingest(folder, cdf=cdf, study="A")
    before = stored(frozen)
    with pytest.raises(xl.InputError, match="has its name"):
        frozen.ingest(put(tmp_path / "b/GSM0.CEL", binary_cel(scan(7))), cdf=cdf, study="A")
    same(stored(frozen), before)
    frozen.ingest(put(folder / "GSM0.CEL", binary_cel(scan(7))), cdf=cdf, study="A")
    assert (stored(frozen) == before).all().to_dict() == {"GSM0": False, "GSM1": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.CEL"], "add --cdf"),
        (["a.CEL", "--cdf", "c"], "with --study"),
        (["a", "--cdf", "c", "--limits", "backgrund=1:2"], "Did you mean 'background'"),
        (["a", "--cdf", "c", "--limits", "background=7"], "background=LOW:HIGH"),
        (["absent.CEL", "--cdf", "c", "--study", "A"], "absent.CEL: no such file"),
    ],
)
def test_mistakes_in_the_command(lake, cli, arguments, message):
    status, _, errors = cli("ingest", "--lake", lake.storage.uri, *arguments)
    assert status == 2 and message in errors
