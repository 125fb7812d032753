"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from scripts import write_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(bash|python|toml)\n(.*?)^```")


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=name_of)
def test_examples_run_in_the_demos_folder(page, demo_run, tmp_path, cli, monkeypatch, request):
    shutil.copytree(
        demo_run, tmp_path / "demo", copy_function=os.link, ignore=shutil.ignore_patterns("report", "_heads")
    )
    monkeypatch.chdir(tmp_path / "demo")
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "toml":
            Path("pipeline.toml").write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            for program, *arguments in filter(
                None, (shlex.split(x, True) for x in code.replace("\\\n", "").splitlines())
            ):
                assert program in ("exprlake", "make", "cd", "source")
                if program == "exprlake":
                    status, _, errors = cli(*arguments)
                    assert status == 0, errors


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], path


@pytest.mark.parametrize("name", write_reference.PAGES)
def test_the_reference_is_current(name):
    assert (ROOT / name).read_text() == write_reference.PAGES[name](), "run make docs"
