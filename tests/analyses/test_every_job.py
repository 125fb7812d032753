"""What holds for every job."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake import analyses
from tests.builders import fill, matrix, write

JOBS = analyses.jobs()
QUICK = {
    "harmonize": {"repeats": 2},
    "differential": {"permutations": 100, "gene_sets": "sets.gmt", "known_genes": "sets.gmt"},
    "coexpression": {"min_rms": 0.9, "gene_sets": "sets.gmt"},
    "modulemap": {"gene_sets": "sets.gmt"},
    "discover": {"min_samples": 12},
    "atlas": {"min_group": 1000, "gene_sets": "sets.gmt"},
    "metagene": {"seed_genes": "G0,G1", "alpha": 0.9, "bootstraps": 10, "seed_sets": 19, "random_sets": 9},
    "scores": {"signatures": "sets.gmt"},
    "survival": {"genes": "G0,-G1", "every_gene": True, "random_sets": 9},
    "validate": {"genes": "G0,-G1"},
    "subtypes": {"subtype": "x", "where": "study in ('ST0', 'ST1')", "permutations": 20},
    "regulators": {"subtype": "x", "gene_sets": "sets.gmt", "trees": 10, "repeats": 1, "shaving_bootstraps": 3},
}
# The figures of findings that noise does not have, by job, with what each must say in their place.
NOTHING_TO_DRAW = {
    "discover": dict.fromkeys(["margins", "marker_heatmap", "survival_curves"], "found no subtypes"),
    "coexpression": dict.fromkeys(["module_network", "module_profiles"], "has no module 1"),
    "modulemap": {"module": "no module 1"},
    "atlas": dict.fromkeys(["biclusters", "similarity"], "clustered no groups"),
    "metagene": {
        "cumulative_forest": "tested in no cohort",
        "hazard_ratios": "No signature was tested on survival",
        "kaplan_meier": "No signature was tested on survival",
    },
}


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    folder, number = tmp_path_factory.mktemp("noise"), np.arange(6 * 40)
    values = matrix(200, len(number))
    labels = {
        "study": [f"ST{n // 40}" for n in number],
        "sample": values.columns,
        "tissue": np.where(number < 120, "lung", "skin"),
        "disease": np.where(number % 2, "cancer", "normal"),
        "subtype": np.where(number % 3, "y", "x"),
        "time_months": number * 37 % 101,
        "event": 1 * (number % 5 > 1),
    }
    write(folder / "sets.gmt", "".join(f"SET{k}\t\t" + "\t".join(values.index[k::20]) + "\n" for k in range(4)))
    return fill(xl.Lake(folder / "lake"), pd.DataFrame(labels), values), folder


@pytest.mark.parametrize("name", JOBS)
def test_finding_nothing_breaks_no_page_or_figure(noise, name, monkeypatch):
    lake, folder = noise
    monkeypatch.chdir(folder)
    result, pages = JOBS[name](lake, **QUICK.get(name, {})), JOBS[name].module("pages")
    assert pages.pages(result)[0].title == result.job.title
    assert pages.methods(result)
    assert not hasattr(pages, "gene_blocks") or isinstance(pages.gene_blocks(result), list)
    refusals = NOTHING_TO_DRAW.get(name, {})
    for figure, draw in vars(result.figures).items():
        if figure in refusals:
            with pytest.raises(xl.InputError, match=refusals[figure]):
                draw()
        else:
            assert draw().to_json()


def imported_names(file):
    """The full name of everything that a module imports, by any form of the statement."""
    package = ".".join(file.relative_to(Path(xl.__file__).parents[1]).parent.parts)
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_imports_no_other_job(name):
    files = list((Path(analyses.__file__).parent / name).rglob("*.py"))
    assert files
    for file in files:
        modules = imported_names(file)
        packages = {module.split(".")[2] for module in modules if module.startswith("exprlake.analyses.")}
        assert packages & set(JOBS) <= {name}, file


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("regulators", {"subtype_column": "Subtype", "steps": "rules"}),
        ("modulemap", {"category": "Tissue", "annotations": "Disease"}),
        ("duplicates", {"compare": "Tissue"}),
    ],
)
def test_columns_are_named_in_any_case(noise, name, settings, monkeypatch):
    lake, folder = noise
    monkeypatch.chdir(folder)
    lower = {key: value.lower() for key, value in settings.items()}
    first, second = (JOBS[name](lake, name="case", **QUICK.get(name, {}), **each) for each in (settings, lower))
    assert first.run.run == second.run.run
