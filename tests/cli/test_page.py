"""The HTML page of report and diff."""

import os
import shutil
from html.parser import HTMLParser

import pytest
from scenes import HOSTILE_NAMES, browse, hostile, pipeline


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(source)
        self.text = "".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)

    def assert_inert_and_self_contained(self):
        assert not {"script", "img", "link", "iframe", "object", "a"} & set(self.tags)
        for name, value in self.attributes:
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith("#")


@pytest.fixture
def trace(tmp_path):
    return pipeline().save(tmp_path / "run.json")


def test_a_report_has_its_findings_tables_and_plots(cutline, trace, tmp_path):
    path = tmp_path / "report.html"
    cutline("report", trace, "-o", path)
    findings = cutline.json("report", trace)["findings"]
    assert findings
    page = Page(browse(path, tmp_path))
    page.assert_inert_and_self_contained()
    assert {"h1", "table"} <= set(page.tags)
    for heading in ("Timeline", "Host to device", "Rate against copy size", "Overlap", "Start-up"):
        assert heading in page.texts
    assert page.tags.count("svg") == 5 + len(findings)
    for finding, card in zip(findings, path.read_text().split('class="finding"')[1:], strict=True):
        card = Page(card.split("</section>")[0])
        assert finding["fix"] in card.text
        assert card.tags.count("svg") == 1


def test_a_diff_shows_both_runs(cutline, trace, tmp_path):
    after = pipeline(streams=2).save(tmp_path / "after.json")
    cutline("diff", trace, after, "-o", tmp_path / "diff.html")
    page = Page(browse(tmp_path / "diff.html", tmp_path))
    page.assert_inert_and_self_contained()
    assert {"Timeline: run.json", "Timeline: after.json"} <= set(page.texts)


def test_hostile_names_stay_text(cutline, tmp_path):
    trace = hostile().save(tmp_path / "<img src=x onerror=alert(1)>.json")
    path = tmp_path / "report.html"
    cutline(
        "report", trace, "--show", "kernels", "--range", HOSTILE_NAMES[2], "-o", path, cwd=tmp_path
    )
    assert "\x1b" not in path.read_text()
    for source in (path.read_text(), browse(path, tmp_path)):
        page = Page(source)
        page.assert_inert_and_self_contained()
        assert HOSTILE_NAMES[2] in page.text
        assert trace.name + " - cutline" in page.texts
    assert not (tmp_path / "pwned").exists()


def test_gnuplot_runs_once(cutline, trace, tmp_path):
    counter = tmp_path / "gnuplot"
    counter.write_text(f'#!/bin/sh\necho run >>"$0.log"\nexec {shutil.which("gnuplot")} "$@"\n')
    counter.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    cutline("report", trace, "-o", tmp_path / "a.html", env={**os.environ, "PATH": path})
    assert counter.with_suffix(".log").read_text() == "run\n"


def test_without_gnuplot_the_page_keeps_its_text(cutline, trace, tmp_path):
    result = cutline("report", trace, "-o", tmp_path / "a.html", env={"PATH": "/nowhere"})
    page = Page((tmp_path / "a.html").read_text())
    assert "gnuplot-nox" in result.stderr
    assert "gnuplot-nox" in page.text
    assert "table" in page.tags
    assert "svg" not in page.tags
