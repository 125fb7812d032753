import numpy as np
import pandas as pd

from tests.builders import matrix, stored, write
from tests.chips import binary_cel, calvin_cel, put, scan, text_cel
from tests.compendium.arrays.helpers import quality


def test_copies_within_a_command_yield_to_the_earliest_accession(tmp_path, lake, cdf):
    quarters = np.round(scan(1) * 4) / 4  # its text copy has halves rounded to even, and so misses the hash
    almost = scan(0)
    almost[0, 1] += 0.1
    contents = {"GSM99": binary_cel(scan(0)), "GSM100": binary_cel(scan(0)), "a": calvin_cel(scan(0))}
    contents |= {"GSM2": binary_cel(quarters), "GSM3": text_cel(quarters), "almost": binary_cel(almost)}
    files = [put(tmp_path / f"{name}.CEL{'.gz' * (name == 'GSM100')}", data) for name, data in contents.items()]
    sheet = pd.DataFrame({"sample": ["GSM99", "GSM100"], "disease": ["normal", "cancer"]})
    report = lake.ingest(files, cdf=cdf, study="A", samples=sheet)

    copies = lake.frame("array_files").dropna(subset="duplicate_level")
    assert copies[["sample", "original_sample", "duplicate_level"]].values.tolist() == [
        ["GSM3", "GSM2", 2],
        ["GSM100", "GSM99", 1],
        ["a", "GSM99", 2],
    ]
    assert list(stored(lake)) == ["GSM2", "GSM99", "almost"]
    assert "GSM100 and GSM99 are one array, but their disease is 'cancer' and 'normal'" in repr(report)


def test_a_copy_of_another_studys_array_is_excluded_until_that_study_goes(tmp_path, frozen, cdf, cli):
    quarters = np.round(scan(1) * 4) / 4
    frozen.ingest(put(tmp_path / "a.CEL", binary_cel(quarters)), cdf=cdf, study="A")
    (tmp_path / "a.CEL").unlink()
    for study in "BC":
        files = [put(tmp_path / f"{name}.CEL", text_cel(quarters)) for name in ("b", "b2")]
        frozen.ingest(files, cdf=cdf, study=study)

    def reasons():
        return frozen.frame("samples").set_index("study").exclude.dropna().to_dict()

    assert reasons() == dict.fromkeys("BC", "duplicate of a in A (the same intensities)")
    assert quality(frozen, "B").reason["b2"] == "duplicate of b (the same file)"
    cli("remove", "--lake", frozen.storage.uri, "A")
    assert reasons() == {"C": "duplicate of b in B (the same file)"}
    frozen.ingest(write(tmp_path / "B.tsv", matrix()))
    assert set(frozen.frame("quality").study) == {"C"} and "exclude" not in frozen.frame("samples")
