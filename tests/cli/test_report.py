"""cutline report on small made-up traces: its forms, its limits and its gate."""

import csv
import json
import re
import unicodedata
from pathlib import Path

import pytest
from scenes import HOSTILE_NAMES, MIB, Scene

HOSTILE = [*HOSTILE_NAMES, "two\nlines", "核" * 120, "a|b,c"]


def kineto(path, gpus=1, names=("gemm",), steps=20, memory="Pinned"):
    """Each step, on each GPU: an upload, then one kernel of each name, and one wait for all."""
    scene, now = Scene(), 1000
    copy, held = (1000, 1005) if memory == "Pageable" else (20, 5)
    for _ in range(steps):
        for gpu in range(gpus):
            place = {"gpu": gpu, "stream": 7 + gpu}
            key = scene.call("cudaMemcpyAsync", now, held)
            name = f"Memcpy HtoD ({memory} -> Device)"
            scene.op("gpu_memcpy", name, key, now + 5, copy, bytes=MIB, **place)
            now, ready = now + held + 1, now + copy + 6
            for name in names:
                start = max(ready, now + 5)
                scene.op(
                    "kernel", name, scene.call("cudaLaunchKernel", now, 5), start, 1000, **place
                )
                now, ready = now + 6, start + 1001
        scene.call("cudaDeviceSynchronize", now, ready + 2 - now)
        now = ready + 3
    return scene.save(path)


def width(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


@pytest.fixture
def healthy(tmp_path):
    return kineto(tmp_path / "healthy.json")


@pytest.fixture
def pageable(tmp_path):
    return kineto(tmp_path / "pageable.json", memory="Pageable")


def test_a_healthy_run_has_nothing_to_fix_and_a_bound(cutline, healthy):
    text = cutline("report", healthy).stdout
    assert re.match(r"healthy: the run took [\d.]+ ms on 1 GPU\. Nothing to fix\.\n", text)
    assert "bound by kernels" in text
    assert "Not checked:" in text


def test_json_adds_up(cutline, healthy):
    report = cutline.json("report", healthy, "--show", "all")
    assert report["complete"] is True
    assert report["totals"]["kernels"] == report["totals"]["h2d_copies"] == 20
    assert report["totals"]["kernel_ns"] == 20_000_000
    assert report["totals"]["h2d_bytes"] == 20 << 20
    assert sum(report["path"].values()) == sum(report["phases"].values()) == report["wall_ns"]
    [lane] = report["lanes"]
    assert lane["busy_ns"] == 20_400_000
    assert lane["h2d_gbps"] == pytest.approx((1 << 20) / 20_000)
    assert lane["d2h_gbps"] is None


def test_every_json_key_is_documented(cutline, pageable):
    manual = (Path(__file__).parents[2] / "docs" / "json.md").read_text()
    report = cutline.json("report", pageable, "--show", "all")
    del report["path"]
    keys = set(report)
    for value in report.values():
        for row in value if isinstance(value, list) else [value]:
            keys |= set(row) if isinstance(row, dict) else set()
    assert {key for key in keys if f"`{key}`" not in manual} == set()


def test_only_the_tables_asked_for_are_there(cutline, healthy):
    assert "kernels" not in cutline.json("report", healthy)
    report = cutline.json("report", healthy, "--show", "kernels,path", "--show", "calls")
    assert {"kernels", "path_phases", "calls"} <= set(report)
    assert "overlap" not in report


@pytest.mark.parametrize("gpus", [8, 40])
def test_many_gpus_fit_one_screen(cutline, tmp_path, gpus):
    trace = kineto(tmp_path / "many.json", gpus=gpus, memory="Pageable")
    assert len(cutline("report", trace).stdout.splitlines()) <= 50
    assert max(map(width, cutline("report", trace, "--show", "all").stdout.splitlines())) <= 100
    assert len(cutline.json("report", trace)["lanes"]) == gpus


def test_hostile_names_stay_text(cutline, tmp_path):
    trace = kineto(tmp_path / "=a`b`\x1b[31m<i>.json", names=HOSTILE)
    written = {}
    for form in ["txt", "md", "csv", "json"]:
        cutline("report", trace, "--show", "all", "-o", tmp_path / f"out.{form}", cwd=tmp_path)
        written[form] = (tmp_path / f"out.{form}").read_text()
        assert not re.search(r"[\x00-\x09\x0b-\x1f]", written[form])
    assert not (tmp_path / "pwned").exists()

    assert {row["full_name"] for row in json.loads(written["json"])["kernels"]} == set(HOSTILE)
    assert max(map(width, written["txt"].splitlines())) <= 100
    assert "two\\nlines" in written["txt"]
    assert "<" not in written["md"]
    assert not re.search(r"(?<!\\)[`$]", written["md"])
    rows = list(csv.reader(written["csv"].splitlines()))
    assert len({len(row) for row in rows}) == 1
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "@"))]
    assert sum(row[0] == "kernels" for row in rows) == len(HOSTILE)


def test_csv_has_the_numbers_of_json(cutline, pageable, tmp_path):
    cutline("report", pageable, "--show", "all", "-o", tmp_path / "out.csv")
    report = cutline.json("report", pageable, "--show", "all")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    for table in ["findings", "overlap", "bandwidth", "startup", "kernels", "calls"]:
        own = [row for row in rows if row["table"] == table]
        assert len(own) == len(report[table]) > 0
        for row, expected in zip(own, report[table], strict=True):
            for key in filter(lambda key: key.endswith("_ns"), row.keys() & expected.keys()):
                assert row[key] == ("" if expected[key] is None else str(expected[key]))


def test_the_gate_fails_on_its_cause_alone(cutline, healthy, pageable):
    cutline("report", healthy, "--fail-on", "any")
    cutline("report", pageable, "--fail-on", "page-migration")
    for causes in ["any", "pageable-copy", "page-migration,pageable-copy"]:
        result = cutline("report", pageable, "--json", "--fail-on", causes, status=3)
        assert "pageable-copy" in result.stderr
        assert json.loads(result.stdout)["findings"]


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--show", "overlaps"], "overlap, bandwidth"),
        (["--show", "kernels,"], "overlap, bandwidth"),
        (["--fail-on", "pageable"], "pageable-copy"),
        (["-o", "out.sqlite"], ".md"),
        (["--json", "-o", "out.md"], ".json"),
    ],
)
def test_bad_usage_says_what_would_do(cutline, healthy, tmp_path, options, hint):
    assert hint in cutline("report", healthy, *options, status=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [healthy]


def test_several_files_are_pointed_to_their_folder(cutline, healthy, pageable):
    assert "name their folder" in cutline("report", healthy, pageable, status=2).stderr


def test_an_idle_window_is_not_an_empty_recording(cutline, healthy):
    assert "No GPU work started in it" in cutline("report", healthy, "--to", "2us").stdout


def test_a_report_never_replaces_its_trace(cutline, healthy):
    before = healthy.read_bytes()
    assert "the trace itself" in cutline("report", healthy, "-o", healthy, status=2).stderr
    assert healthy.read_bytes() == before


@pytest.mark.parametrize(
    "command", [["report"], ["export", "--force"], ["import", "--force"], ["replay", "--force"]]
)
def test_no_command_replaces_a_file_of_its_folder(cutline, healthy, command):
    rank = healthy if command == ["report"] else healthy.rename(healthy.with_name("rank0"))
    before = rank.read_bytes()
    status = 2 if command == ["report"] else 1
    result = cutline(*command, rank.parent, "-o", rank, status=status)
    assert "part of the trace" in result.stderr
    assert rank.read_bytes() == before


@pytest.mark.parametrize("command", ["report", "diff"])
def test_a_report_replaces_no_other_trace_either(cutline, healthy, pageable, command):
    before = pageable.read_bytes()
    traces = [healthy] * (2 if command == "diff" else 1)
    assert "this is a trace" in cutline(command, *traces, "-o", pageable, status=2).stderr
    assert pageable.read_bytes() == before


def test_a_report_in_the_folder_may_be_replaced(cutline, healthy):
    for _ in range(2):
        cutline("report", healthy.parent, "-o", healthy.parent / "report.json")


@pytest.mark.parametrize("command", ["export", "replay"])
def test_the_default_trace_is_never_replaced(cutline, healthy, tmp_path, command):
    cutline("import", healthy, cwd=tmp_path)
    before = (tmp_path / "cutline.sqlite").read_bytes()
    cutline(command, "--force", "-o", "cutline.sqlite", status=1, cwd=tmp_path)
    assert (tmp_path / "cutline.sqlite").read_bytes() == before


@pytest.mark.parametrize("command", ["report", "export"])
def test_a_link_to_redirected_standard_output_is_written_through(cutline, healthy, command):
    link, log = healthy.with_name("stdout"), healthy.with_name("log")
    link.symlink_to("/proc/self/fd/1")
    log.write_text("earlier\n")
    with open(log, "a") as file:
        cutline(command, healthy, "-o", link, capture_output=False, stdout=file)
    assert link.is_symlink()
    assert log.read_text() == "earlier\n" + cutline(command, healthy, "-o", "-").stdout


def test_a_failure_leaves_the_old_report(cutline, tmp_path):
    old = tmp_path / "out.md"
    old.write_text("old")
    result = cutline("report", tmp_path / "no\x1b[2Jsuch", "-o", old, status=1)
    assert "no\\x1b[2Jsuch" in result.stderr
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_colour_goes_only_where_it_is_asked_for(cutline, healthy, tmp_path):
    assert "\x1b" not in cutline("report", healthy).stdout
    assert "\x1b[1m" in cutline("report", healthy, "--color", "always").stdout
    cutline("report", healthy, "--color", "always", "-o", tmp_path / "out.txt")
    assert "\x1b" not in (tmp_path / "out.txt").read_text()
