"""One Chromium for all tests. Pages are opened from a folder, with no network."""

import itertools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import exprlake as xl
from exprlake.analyses.pages import Page, Section
from exprlake.report.render import Renderer
from tests.builders import matrix, write
from tests.report.browsing import FLAGS, PATIENCE, visit


@pytest.fixture(scope="module")
def browser():
    """Playwright holds the thread's event loop, so it must not outlive the tests that use it."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=PATIENCE / 3)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser, request):
    """Fails its test on any script error, dialog or request that leaves the folder. It may be asked for as a phone."""
    screen = {"viewport": {"width": 1280, "height": 900}}
    if getattr(request, "param", None) == "phone":
        screen = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
    page = browser.new_page(offline=True, **screen)
    page.set_default_timeout(PATIENCE)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda sent: sent.url.startswith(("file:", "blob:", "data:")) or faults.append(sent.url))
    page.on("requestfailed", lambda sent: "ABORTED" in sent.failure or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []


class _Folder:
    def __init__(self, path):
        self.path = path

    def write(self, name, text):
        (self.path / name).write_text(text, "utf-8")


@pytest.fixture(scope="session")
def write_page(tmp_path_factory):
    """Adds a page of these blocks to the report of a lake of one study, and returns its address."""
    folder = tmp_path_factory.mktemp("blocks")
    lake = xl.Lake(folder / "lake")
    lake.ingest(write(folder / "A.tsv", matrix()))
    lake.report(folder / "site")
    renderer = Renderer(_Folder(folder / "site"), lake.snapshot(), {})
    numbers = itertools.count()

    def add(*blocks):
        file = f"page{next(numbers)}.html"
        renderer.write(file, Page("Title", [Section("Part", list(blocks))]), {}, [])
        return (folder / "site" / file).as_uri()

    return add


@pytest.fixture
def show(page, write_page):
    """Opens a page of these blocks."""
    return lambda *blocks: visit(page, write_page(*blocks))
