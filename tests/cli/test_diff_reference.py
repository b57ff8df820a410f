"""cutline diff on real captures."""

import bisect
import csv
import gzip
import itertools
import sqlite3
from contextlib import closing

import pytest

GATE = ("--fail-if-slower", "2")
TIMED = ("--range", "timed")


def capture(traces, name):
    return traces / "h100" / f"{name}.sqlite.gz"


def public_diff(cutline, traces, before, after, *options):
    return cutline.json("diff", traces / "public" / before, traces / "public" / after, *options)


@pytest.mark.parametrize(
    "program",
    [
        "pageable",
        "contexts",
        "syncloop",
        "nullstream",
        "freeloop",
        "tiny",
        "bounce",
        "texture",
        "convoy",
        "train",
    ],
)
def test_fix_is_faster_and_undoing_it_fails_the_gate(cutline, traces, program):
    with open(traces / "h100/expected.tsv") as file:
        rows = {row["trace"]: row for row in csv.DictReader(file, delimiter="\t")}
    cause = rows[f"{program}-faulty"]["cause"]
    faulty, fixed = capture(traces, f"{program}-faulty"), capture(traces, f"{program}-fixed")
    result = cutline.json("diff", faulty, fixed, *TIMED, *GATE)
    assert result["verdict"] == "faster" and cause in result["fixed"]
    assert result["predicted_saving_ns"] > 0
    swapped = cutline.json("diff", fixed, faulty, *TIMED, *GATE, status=3)
    assert swapped["verdict"] == "slower" and cause in swapped["new"]


@pytest.mark.parametrize("selection", [TIMED, ()])
def test_reruns_are_within_noise(cutline, traces, selection):
    reruns = [capture(traces, f"rerun-pageable-{number}") for number in range(1, 6)]
    for pair in itertools.permutations(reruns, 2):
        result = cutline.json("diff", *pair, *selection, *GATE)
        assert result["verdict"] in ("same", "unclear") and result["reason"] == "within noise"
        assert (result["fixed"], result["new"], result["work_differs"]) == ([], [], None)


def test_harmless_reordering_is_no_change(cutline, traces):
    pair = capture(traces, "breadth-faulty"), capture(traces, "breadth-fixed")
    assert cutline.json("diff", *pair, *TIMED, *GATE)["verdict"] in ("same", "unclear")


def lengthen_kernels(source, path, fraction):
    """Stretches time wherever a kernel runs. They run one at a time in this capture."""
    path.write_bytes(gzip.decompress(source.read_bytes()))
    with closing(sqlite3.connect(path)) as database, database:
        kernels = database.execute("SELECT start, end FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY 1")
        starts, ends = zip(*kernels, strict=True)
        busy = [0, *itertools.accumulate(map(int.__sub__, ends, starts))]

        def stretch(time):
            if time is None:
                return None
            begun = bisect.bisect(starts, time)
            unfinished = max(ends[begun - 1] - time, 0) if begun else 0
            return time + round(fraction * (busy[begun] - unfinished))

        database.create_function("stretch", 1, stretch)
        timed = """SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND c.name = 'end'"""
        for (table,) in database.execute(timed).fetchall():
            database.execute(f"UPDATE {table} SET start = stretch(start), end = stretch(end)")
    return path


def test_kernels_five_percent_longer_fail_the_gate(cutline, traces, tmp_path):
    before = capture(traces, "train-fixed")
    stretched = lengthen_kernels(before, tmp_path / "stretched.sqlite", 0.05)
    cutline("replay", before, "--scale-kernels", "1.05", "-o", tmp_path / "predicted.sqlite")
    for after in stretched, tmp_path / "predicted.sqlite":
        result = cutline.json("diff", before, after, *TIMED, *GATE, status=3)
        assert max(result["path"], key=lambda row: row["change_ns"])["kind"] == "kernel"


def test_sides_from_different_tools(cutline, traces):
    before, after = capture(traces, "train-faulty"), traces / "h100/train-fixed.json.gz"
    result = cutline.json("diff", before, after)
    assert (result["verdict"], result["fixed"]) == ("faster", ["pageable-copy"])
    assert all(kernel["before_count"] == kernel["after_count"] for kernel in result["kernels"])


def test_window_that_holds_fewer_calls_is_no_speed_up(cutline, traces):
    pair = "nsys-mfu-2gpu-before.sqlite.gz", "nsys-mfu-2gpu-after.sqlite.gz"
    result = public_diff(cutline, traces, *pair)
    assert result["verdict"] == "unclear" and not result["comparable"]
    assert "4010 to 3587" in result["work_differs"] and "-8.7%" in result["work_differs"]
    [top] = [kernel for kernel in result["kernels"] if "flash_fwd_kernel" in kernel["name"]]
    assert (top["before_count"], top["after_count"]) == (68, 60)
    assert top["after_mean_ns"] == pytest.approx(top["before_mean_ns"], rel=0.01)


def test_loader_workers_remove_the_wait_for_input(cutline, traces):
    pair = "kineto-resnet50-workers0.json.gz", "kineto-resnet50-workers4.json.gz"
    result = public_diff(cutline, traces, *pair, "--range", "ProfilerStep")
    assert result["verdict"] == "faster" and "input-wait" in result["fixed"]
    assert result["after_ns"] / result["before_ns"] == pytest.approx(0.8, abs=0.04)
    before, after = result["totals"]
    assert after["kernel_ns"] == pytest.approx(before["kernel_ns"], rel=0.01)


def test_peer_copies_replace_staged_ones(cutline, traces):
    pair = "nsys-jacobi-2gpu-host-staged.sqlite.gz", "nsys-jacobi-2gpu-nvlink.sqlite.gz"
    result = public_diff(cutline, traces, *pair, "--range", "Jacobi solve")
    assert result["after_ns"] < result["before_ns"] and result["verdict"] != "slower"
    assert "peer bytes 0 B to 250 MiB" in result["work_differs"]
