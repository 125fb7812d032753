import shutil

import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.cluster.executors import Executors
from tests import chips
from tests.chips import folder_of_arrays, put


@pytest.fixture(scope="session")
def cdf(tmp_path_factory):
    return put(tmp_path_factory.mktemp("layout") / "Toy-1.cdf", chips.binary_cdf())


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    """Ten batches of three arrays, and their sheet."""
    sheet = pd.DataFrame({"sample": [f"GSM{i}.CEL" for i in range(100, 130)], "study": np.arange(30) // 3})
    return folder_of_arrays(tmp_path_factory.mktemp("training"), range(100, 130)), sheet


@pytest.fixture(scope="session")
def trained(tmp_path_factory, training, cdf):
    lake = xl.Lake(tmp_path_factory.mktemp("trained") / "lake")
    lake.freeze(training[0], cdf=cdf, samples=training[1])
    return lake


@pytest.fixture
def frozen(trained, tmp_path):
    """A lake that holds vectors and nothing else."""
    return xl.Lake(shutil.copytree(trained.storage.uri, tmp_path / "frozen"))


@pytest.fixture
def mapped(monkeypatch):
    """The label of each stage of tasks."""
    labels, run = [], Executors.map

    def spy(self, function, tasks, label, *size):
        labels.extend([label] * bool(tasks))
        return run(self, function, tasks, label, *size)

    monkeypatch.setattr(Executors, "map", spy)
    return labels
