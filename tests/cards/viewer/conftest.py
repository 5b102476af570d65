import os

import pytest

import datagen
from tests.cards.made import write_jsonl
from tests.cards.viewer.browser import WIDE
from tests.cards.viewer.chromium import CHROMIUM, Chromium
from tests.cards.viewer.firefox import Firefox, can_run_firefox
from tests.dataset.push.fixture import hub as hub
from tests.retrac.distill.conftest import empty_folder, no_real_keys  # noqa: F401


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    """One browser of each kind serves all the tests."""
    if request.param == "chromium" and not CHROMIUM:
        pytest.skip("install chromium to test the HTML viewer")
    if request.param == "firefox" and not (os.environ.get("DATAGEN_TEST_SLOW") and can_run_firefox()):
        pytest.skip("install firefox-esr and iproute2, and set DATAGEN_TEST_SLOW, to test the viewer in Firefox")
    with (Chromium if request.param == "chromium" else Firefox)(tmp_path_factory.mktemp(request.param)) as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    """Open a source's page. By the end of the test, it must have had no error and loaded nothing."""

    def open_page(source, place="", window=WIDE, theme="light", **options):
        if isinstance(source, list):
            source = write_jsonl(tmp_path / "rows.jsonl", source)
        datagen.show(source, html=tmp_path / "page.html", **options)
        browser.set_window(window, theme)
        browser.open(tmp_path / "page.html", place)
        return browser

    yield open_page
    assert browser.take_problems() == []
