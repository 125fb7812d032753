"""A report harms nothing that it did not write, and leaves nothing behind."""

import signal
import subprocess
import sys

import pytest

from exprlake.errors import InputError
from exprlake.report import folder
from exprlake.report.folder import MANIFEST, replacing_folder
from tests.builders import write


def build(output, **files):
    with replacing_folder(output) as site:
        for name, text in files.items():
            site.write(name, text)


def contents(output):
    return {file.name: file.read_text() for file in output.iterdir() if not file.name.startswith(".exprlake")}


def test_a_folder_of_other_files_is_refused(tmp_path):
    write(tmp_path / "notes", "mine")
    with pytest.raises(InputError, match="not a report"):
        build(tmp_path, index="1")
    assert [file.name for file in tmp_path.iterdir()] == ["notes"]


def test_only_pages_that_are_still_the_reports_own_are_deleted(tmp_path):
    build(tmp_path, index="1", gone="1", edited="1", once="1")
    write(tmp_path / "edited", "mine")
    build(tmp_path, index="2")
    write(tmp_path / "once", "mine")
    write(tmp_path / "notes", "mine")
    build(tmp_path, index="3")
    assert contents(tmp_path) == {"index": "3", "edited": "mine", "once": "mine", "notes": "mine"}


@pytest.mark.parametrize("name", ["edited", "new"])
def test_a_users_file_in_a_pages_place_stops_the_report_before_any_change(tmp_path, name):
    build(tmp_path, index="1", edited="1")
    write(tmp_path / name, "mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"would replace {name}, which it did not write"):
        build(tmp_path, index="2", edited="2", new="2")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("steps", range(5))
def test_a_report_that_was_stopped_while_moving_in_is_finished_by_the_next(tmp_path, monkeypatch, steps):
    build(tmp_path, a="1", b="1", old="1")
    replace = folder._replace
    done = []

    def replace_or_stop(file, content):
        if len(done) == steps:
            raise KeyboardInterrupt
        done.append(replace(file, content))

    with monkeypatch.context() as patch:
        patch.setattr(folder, "_replace", replace_or_stop)
        with pytest.raises(KeyboardInterrupt):
            build(tmp_path, a="2", b="2", new="2")
    build(tmp_path, a="3", b="3")
    assert contents(tmp_path) == {"a": "3", "b": "3"}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_report_leaves_nothing(tmp_path, ending):
    build(tmp_path, index="1")
    before = sorted(tmp_path.iterdir())
    script = (
        "import os, pathlib, sys\n"
        "from exprlake.report.folder import replacing_folder\n"
        "with replacing_folder(pathlib.Path(sys.argv[1])) as site:\n"
        "    site.write('index', '2' * 100_000)\n"
        "    os.kill(os.getpid(), int(sys.argv[2]))\n"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path, str(int(ending))]).returncode == -ending
    assert (sorted(tmp_path.iterdir()), contents(tmp_path)) == (before, {"index": "1"})


def test_a_report_of_release_0_2_is_replaced_and_its_leftovers_go(tmp_path):
    old = 'document.currentScript.packed = "";'
    write(tmp_path / MANIFEST, "index\nold\nonce")
    for name, text in {"index": old, "old": old, "once": "mine", ".building-ab12cd34/old": old}.items():
        write(tmp_path / name, text)
    build(tmp_path, index="2")
    assert contents(tmp_path) == {"index": "2", "once": "mine"}
