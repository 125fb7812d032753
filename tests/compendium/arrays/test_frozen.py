import shutil
import tracemalloc

import pandas as pd
import pytest

import exprlake as xl
from exprlake.compendium.arrays import study as stored_study
from exprlake.compendium.ingest.plan import pending
from exprlake.compendium.ingest.raw import RawStudy
from exprlake.compendium.ingest.settings import IngestSettings
from tests import chips
from tests.builders import files_of, stored, write
from tests.chips import binary_cel, folder_of_arrays, put, scan, text_cel
from tests.compendium.arrays.helpers import dim, quality, same


@pytest.fixture
def genes(tmp_path):
    """Two probe sets to a gene."""
    sets = chips.layout().names_g
    return write(tmp_path / "genes.tsv", pd.DataFrame({"probe": sets, "symbol": [f"G{i // 2}" for i in range(245)]}))


def test_frozen_arrays_are_the_same_alone_or_in_any_batch(tmp_path, frozen, trained, cdf, genes, mapped):
    whole = xl.Lake(shutil.copytree(trained.storage.uri, tmp_path / "whole"))
    whole.ingest(folder_of_arrays(tmp_path / "all", range(4)), cdf=cdf, study="A", platforms=genes)
    for seed in (2, 0, 3, 1):
        folder = folder_of_arrays(tmp_path / str(seed), [seed])
        # The genes come late, once with an array and once alone.
        frozen.ingest(folder, cdf=cdf, study="A", **{"platforms": genes} if seed == 3 else {})
        shutil.rmtree(folder)
    for level in ("probe", "gene"):
        same(stored(frozen, level=level).sort_index(axis=1), stored(whole, level=level))
    same(*(quality(lake).drop(columns="file").sort_index() for lake in (frozen, whole)))
    assert quality(frozen).normalization.eq("frozen").all() and quality(frozen).gnuse_median.between(0.9, 1.2).all()

    settings = {"files": tmp_path / "all", "cdf": cdf, "study": "A", "platforms": genes}
    before, files, mapped[:] = stored(frozen, level="gene"), files_of(frozen), []
    assert frozen.ingest(**settings).actions == {"A": "unchanged"} and files_of(frozen) == files and not mapped
    assert pending(frozen, IngestSettings.resolve(settings)) == []
    folder_of_arrays(tmp_path / "all", [9])
    assert pending(frozen, IngestSettings.resolve(settings)) == ["GSM9"]
    assert frozen.ingest(**settings).actions == {"A": "extended"}
    assert mapped == ["Reading 1 array", "Storing arrays"]
    same(stored(frozen, level="gene").drop(columns="GSM9"), before)


def test_refresh_adds_what_arrives_in_a_folder(tmp_path, frozen, cdf, cli):
    pipeline = f"lake = 'frozen'\nsettle_seconds = 0\n[[source]]\nfiles = 'clinic'\ncdf = '{cdf}'\n"
    write(tmp_path / "clinic/GSM7.CEL.part", "still arriving")
    for seed in range(2):
        folder_of_arrays(tmp_path / "clinic", [seed])
        assert cli("refresh", write(tmp_path / "pipeline.toml", pipeline))[0] == 0
    assert frozen.frame("samples")[["study", "sample"]].values.tolist() == [["clinic", "GSM0"], ["clinic", "GSM1"]]


def test_two_commands_that_race_keep_each_others_arrays(tmp_path, frozen, cdf, monkeypatch):
    attempt = RawStudy.attempt

    def overtaken(*arguments):
        monkeypatch.undo()
        frozen.ingest(folder_of_arrays(tmp_path / "b", [1]), cdf=cdf, study="A")
        return attempt(*arguments)

    monkeypatch.setattr(RawStudy, "attempt", overtaken)
    frozen.ingest(folder_of_arrays(tmp_path / "a", [0]), cdf=cdf, study="A")
    assert list(stored(frozen)) == ["GSM1", "GSM0"]


def test_a_frozen_study_keeps_its_vectors_and_its_layout(tmp_path, frozen, cdf, training):
    folder = folder_of_arrays(tmp_path / "cel", [0])
    frozen.ingest(folder, cdf=cdf, study="A")
    before = stored(frozen)
    assert frozen.freeze(training[0], cdf=cdf, samples=training[1]).run is None
    assert "5 batches of 3" in repr(frozen.freeze(training[0], cdf=cdf, samples=training[1], max_batches=5))
    report = frozen.ingest(folder_of_arrays(folder, [1]), cdf=cdf, study="A", normalize="frozen")
    same(stored(frozen)[["GSM0"]], before)
    assert "keeps the vectors" in repr(report)

    with pytest.raises(xl.InputError, match="is not the layout with which A is stored"):
        frozen.ingest(folder, cdf=cdf, study="A", min_probes=3)
    with pytest.raises(xl.InputError, match="no frozen vectors for this layout, only for others"):
        frozen.ingest(folder, cdf=cdf, study="B", min_probes=3, normalize="frozen")


def test_training_passes_over_bad_arrays_and_needs_two_batches(tmp_path, lake, cdf, cli):
    folder = folder_of_arrays(tmp_path / "cel", range(6))
    for name, data in {"dim": binary_cel(dim(6)), "copy": text_cel(scan(0)), "cut": b"[CEL]"}.items():
        put(folder / f"{name}.CEL", data)
    names = [path.stem for path in sorted(folder.iterdir())]
    sheet = pd.DataFrame({"sample": names, "study": "S", "tissue": list("aabbbbaaa"), "exclude": [*"     x   "]})
    command = [
        "freeze",
        "--lake",
        lake.storage.uri,
        folder,
        "--cdf",
        cdf,
        "--samples",
        write(tmp_path / "s.tsv", sheet),
    ]
    status, _, errors = cli(*command, "--batch-by", "study")
    assert status == 2 and "needs 2 batches of 2 sound arrays, and has 5 in s" in errors

    status, output, _ = cli(*command)
    assert status == 0 and all(word in output for word in ("dim.CEL: poor", "copy.CEL: duplicate", "Fewer than 10"))
    [samples] = lake.frame("frozen_vectors").samples
    assert len(samples) == 4 and {"GSM0", "GSM1"} < set(samples) < set(names[:5])
    # Four arrays fit themselves too well for GNUSE to judge others at its usual limit.
    lake.ingest(folder_of_arrays(tmp_path / "new", [20]), cdf=cdf, study="A")
    assert quality(lake).gnuse_median.item() > 1.25 and not quality(lake).excluded.item()


def test_frozen_memory_does_not_follow_the_number_of_arrays(tmp_path, frozen, cdf, training, monkeypatch):
    monkeypatch.setattr(stored_study, "ARRAYS_PER_FILE", 2)
    files, peaks = sorted(training[0].iterdir()), []
    for study, part in enumerate([files[:1], files[1:3], files[3:]]):
        tracemalloc.start()
        frozen.ingest(part, cdf=cdf, study=str(study))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 25 * chips.layout().sizes_g.sum() * 4
