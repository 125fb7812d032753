"""Shards of the catalogue, packs of tiny studies, and populations: how they are cut never shows in the rows."""

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.compendium import catalog, packs
from exprlake.compendium.catalog import catalog_changes, known_lists
from exprlake.compendium.store import StudyWriter
from exprlake.compendium.studies import Study, slot_of, studies_of
from exprlake.errors import DamageError
from exprlake.lake.layout import Layout
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from tests.builders import matrix, stored, write
from tests.lake.mishaps import flip_bit

FEATURES = [f"G{number:04}" for number in range(1100)]
SAMPLES = ["S0", "S1", "S2"]


def values_of(name):
    return np.random.default_rng(list(name.encode())).normal(8, 2, (3, len(FEATURES))).astype(np.float32)


def add(lake, descriptions, **fields):
    """Store studies, given what each one's file says of all its samples. Returns the run."""
    with transaction(lake.storage) as opened:
        writer = StudyWriter(opened.writer, known_lists(opened.snapshot))
        studies = []
        for name, labels in descriptions.items():
            studies.append(writer.store(Study(name, "log2", samples=SAMPLES, **fields), FEATURES, values_of(name)))
            if not fields:
                studies[-1].descriptions = {key: dict.fromkeys(SAMPLES, value) for key, value in labels.items()}
        return opened.publish(Run("ingest"), lambda latest: catalog_changes(latest, opened.writer, studies)).runs[-1]


def test_a_new_study_rewrites_one_shard_and_the_rows_are_those_of_one_ingest(tmp_path, monkeypatch):
    first = {f"s{number}": {"grade": "High", "age": "40"} for number in range(10, 18)}
    later = [
        {"s131": {"grade": "High", "age": "41"}},
        {"s0": {"grade": "low", "age": "41"}},
        {"s98": {"grade": "LOW"}, "s99": {"grade": "LOW"}},  # the commoner spelling now, also for s0
        {"s971": {"age": "0.5", "stage": "II"}},  # a new type and a new column
    ]
    whole = xl.Lake(tmp_path / "whole")
    add(whole, first | {name: labels for studies in later for name, labels in studies.items()})

    monkeypatch.setattr(catalog, "MAX_SHARD_SAMPLES", 14)
    grown = xl.Lake(tmp_path / "grown")
    assert len(add(grown, first).files["annotations"]) == 4
    runs = [add(grown, studies) for studies in later]
    assert [len(run.files["annotations"]) for run in runs] == [len(run.files["studies"]) for run in runs] == [1] * 4
    assert [len(run.files["samples"]) for run in runs] == [1, 1, 2, 4]
    assert set(grown.frame("samples")["grade"].dropna()) == {"High", "LOW"}

    for lake in (whole, grown):
        lake.remove("s13", "s131", "s14")  # which empties a shard
    for table in ("studies", "annotations", "samples"):
        assert_frame_equal(grown.frame(table), whole.frame(table))
        assert len(polars.read_delta(grown.storage.url(table))) == len(whole.frame(table))


@pytest.fixture
def packed(lake):
    add(lake, {f"s{number}": {} for number in range(10, 30)})
    return lake


def assert_has_values(lake, names):
    assert_array_equal(stored(lake).T, np.vstack([values_of(name) for name in names]))
    rows = polars.read_delta(lake.storage.url("expression")).filter(block=1).sort("study", "sample")
    assert_array_equal(rows["values"].to_list(), stored(lake).T.to_numpy()[:, 1024:])


def test_tiny_studies_share_a_file_which_is_written_again_when_one_leaves(packed):
    names = list(studies_of(packed.snapshot()))
    assert len(packed.storage.listing("expression/_data")) == len(packed.snapshot().files("expression")) == 1
    assert_has_values(packed, names)
    assert set(packed.frame("expression", name=slot_of("s12"))["study"]) == {"s12"}

    packed.remove("s12")
    assert len(add(packed, {"t": {}}).files["expression"]) == 1  # too few to pack, and the others stay put
    assert_has_values(packed, [*names[:2], *names[3:], "t"])
    assert stored(packed, run=1).shape == (1100, 60)
    assert packed.verify()


def test_damage_to_one_study_of_a_pack_spares_the_rest_and_outlasts_repacking(packed):
    (file,) = packed.snapshot().files("expression", slot_of("s15"))
    flip_bit(packed.storage.url(file.path), Layout.decoded(file.index).starts[1])
    assert packed.verify().studies == ["s15"]
    packed.remove("s10")
    assert packed.verify().studies == ["s15"]
    with pytest.raises(DamageError, match="Study s15"):
        stored(packed)
    add(packed, {"s15": {}})
    assert_has_values(packed, [f"s{number}" for number in range(11, 30)])
    assert packed.verify()


def test_counts_come_back_from_packed_libraries(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MIN_TINY_FILES", 2)
    counts = {
        name: (2 ** matrix(300, [f"{name}{n}" for n in range(3)], seed)).round() for seed, name in enumerate("abc")
    }
    lake.ingest([write(tmp_path / f"{name}.tsv", own.astype(int)) for name, own in counts.items()], scale="counts")
    lake.remove("b")
    assert len(lake.snapshot().files("libraries")) == 1
    assert sorted(set(polars.read_delta(lake.storage.url("libraries"))["study"])) == ["a", "c"]

    lake.export("counts", tmp_path / "counts.tsv")
    expected = pd.concat([counts["a"], counts["c"]], axis=1).astype(int).sort_index().rename_axis("feature")
    assert_frame_equal(pd.read_table(tmp_path / "counts.tsv", index_col=0), expected)


def test_a_population_is_stored_once(lake):
    names = ["a", "b", "c"]
    add(lake, {name: {"grade": name} for name in names})
    add(lake, {name: {} for name in names}, matrix="merged", parents=names)
    assert lake.frame("populations")["study"].tolist() == names
    merged = studies_of(lake.snapshot(), "merged")
    assert merged["a"].parents == names
    assert merged["a"].parents is merged["c"].parents
    assert merged["b"].labels_fingerprint == studies_of(lake.snapshot())["b"].labels_fingerprint != ""
