"""The report's measures on real traces, against SQL and Python that share no code with cutline."""

import gzip
import sqlite3
import statistics
from collections import Counter, defaultdict

import pytest

NSYS = [
    "public/nsys-spmv-cg-2gpu-7000",
    "public/nsys-amgx-cg-2gpu-2000",
    "public/nsys-h100-2gpu-1s",
    "public/nsys-mfu-2gpu-before",
    "public/nsys-jacobi-2gpu-nvlink",
    "public/nsys-cloverleaf-1gpu",
    "h100/pageable-fixed",
    "h100/train-fixed",
    "h100/compete",
]
COPY_KINDS = {1: "h2d", 3: "h2d", 2: "d2h", 4: "d2h"}


def full_report(cutline, traces, name, *options):
    [path] = traces.glob(name) if "*" in name else [traces / f"{name}.sqlite.gz"]
    return cutline.json("report", path, "--show", "all", *options)


def operations(path, tmp_path):
    """(gpu, kind, start, end, bytes or name) of everything that ran on a GPU."""
    (tmp_path / "trace").write_bytes(gzip.decompress(path.read_bytes()))
    database = sqlite3.connect(tmp_path / "trace")
    tables = {name for [name] in database.execute("select name from sqlite_master")}
    columns = {"KERNEL": "'kernel', demangledName", "MEMCPY": "copyKind, bytes"}
    for table in ["KERNEL", "MEMCPY", "MEMSET"]:
        if f"CUPTI_ACTIVITY_KIND_{table}" in tables:
            fields = f"deviceId, start, end, {columns.get(table, '0, 0')}"
            query = f"select {fields} from CUPTI_ACTIVITY_KIND_{table}"
            for gpu, start, end, kind, what in database.execute(query):
                yield gpu, COPY_KINDS.get(kind, kind), start, end, what
    database.close()


def moments(ops):
    """(duration, the set of (gpu, kind) that ran) from each change to the next."""
    changes = defaultdict(Counter)
    for gpu, kind, start, end, _ in ops:
        changes[start][gpu, kind] += 1
        changes[end][gpu, kind] -= 1
    running, last = Counter(), min(changes)
    for time in sorted(changes):
        yield time - last, set(+running)
        running.update(changes[time])
        last = time


@pytest.mark.parametrize("name", NSYS)
def test_tables_match_the_records(cutline, traces, tmp_path, name):
    report = full_report(cutline, traces, name)
    ops = list(operations(traces / f"{name}.sqlite.gz", tmp_path))
    timeline = list(moments(ops))

    for row in report["overlap"]:
        expected = Counter()
        for duration, running in timeline:
            kinds = {kind for gpu, kind in running if gpu == row["gpu"]}
            kernel, copy = "kernel" in kinds, bool(kinds - {"kernel"})
            expected["kernel_only_ns"] += duration * (kernel and not copy)
            expected["copy_only_ns"] += duration * (copy and not kernel)
            expected["both_ns"] += duration * (kernel and copy)
            expected["h2d_ns"] += duration * ("h2d" in kinds)
            expected["d2h_ns"] += duration * ("d2h" in kinds)
        assert {key: row[key] for key in expected} == expected

    for row in report["concurrency"][1:]:
        for kind in ["kernel", "h2d", "d2h"]:
            assert row[f"{kind}_ns"] == sum(
                duration
                for duration, running in timeline
                if sum(what == kind for _, what in running) == row["gpus"]
            )

    moved, listed = Counter(), Counter()
    durations = defaultdict(list)
    for gpu, kind, start, end, what in ops:
        if kind == "kernel":
            durations[what].append(end - start)
        elif kind in ("h2d", "d2h"):
            moved[gpu, f"{kind.upper()} copy"] += what
    for row in report["bandwidth"]:
        listed[row["gpu"], row["kind"]] += row["bytes"] * (row["kind"][1] == "2")
    assert +listed == +moved
    assert sorted(
        (row["count"], row["total_ns"], row["median_ns"]) for row in report["kernels"]
    ) == (sorted((len(d), sum(d), int(statistics.median(d) + 0.5)) for d in durations.values()))


def test_every_report_adds_up_and_fits(cutline, traces):
    def parts(row, whole):
        return sum(ns or 0 for key, ns in row.items() if key.endswith("_ns") and key != whole)

    paths = sorted(traces.glob("*/*.gz"))
    assert paths
    for path in paths:
        report = cutline.json("report", path, "--show", "all")
        for row in report["overlap"] + report["overlap_lanes"]:
            busy = row["kernel_only_ns"] + row["copy_only_ns"] + row["both_ns"]
            assert busy + row["idle_ns"] == report["wall_ns"], path
        for row in report["idle"]:
            assert parts(row, "idle_ns") == row["idle_ns"], path
        for row in report["startup"]:
            assert parts(row, "total_ns") == row["total_ns"], path
        assert all(0 <= row["own_ns"] <= row["total_ns"] for row in report["calls"]), path
        assert len(cutline("report", path).stdout.splitlines()) <= 50, path
        lines = cutline("report", path, "--show", "all").stdout.splitlines()
        assert max(map(len, lines)) <= 100, path


def test_rates_alone_and_beside_another_gpu(cutline, traces):
    report = full_report(cutline, traces, "public/nsys-spmv-cg-2gpu-7000")
    rows = [row for row in report["bandwidth_rivals"] if row["direction"] == "H2D"]
    assert [row["alone_gbps"] for row in rows] == pytest.approx([13.7, 11.5], abs=0.15)
    assert [row["other_gpu_gbps"] for row in rows] == pytest.approx([9.0, 8.3], abs=0.15)


@pytest.mark.parametrize(
    ("name", "route", "mean_us"), [("host-staged", "staged", 23.1), ("nvlink", "direct", 4.0)]
)
def test_staged_and_direct_copies(cutline, traces, name, route, mean_us):
    peers = full_report(cutline, traces, f"public/nsys-jacobi-2gpu-{name}")["peers"]
    assert [(row["route"], row["copies"]) for row in peers] == [(route, 2002)] * 2
    assert sum(row["total_ns"] for row in peers) / 4004e3 == pytest.approx(mean_us, abs=0.1)


@pytest.mark.parametrize(("name", "rates"), [("hogs", [51.5, 1.0]), ("even", [26.7, 26.5])])
def test_shares_count_from_ready(cutline, traces, name, rates):
    shares = full_report(cutline, traces, f"h100/{name}", "--range", "timed")["link_shares"]
    assert [row["gbps"] for row in shares] == pytest.approx(rates, rel=0.05)


def test_the_profilers_stall_is_its_own(cutline, traces):
    report = full_report(cutline, traces, "public/nvprof-v12*")
    [launch] = [row for row in report["calls"] if row["name"] == "cudaLaunchKernel"]
    assert launch["tracing_ns"] == pytest.approx(2296e6, rel=0.01)
    assert report["startup"][0]["tracing_ns"] == pytest.approx(2296e6, rel=0.01)
    [path] = traces.glob("public/nvprof-v12*")
    assert "The profiler itself took 2.30 s" in cutline("report", path).stdout


def test_stalls_on_several_threads_count_once(cutline, traces):
    report = full_report(cutline, traces, "public/nvprof-v16*")
    [process] = [row for row in report["startup"] if row["scope"] == "process"]
    assert process["total_ns"] == pytest.approx(10.76e9, rel=0.01)
    assert all(row["host_ns"] < 1e9 for row in report["startup"])
    assert sum(row["total_ns"] for row in report["calls"]) > 1.5 * report["wall_ns"]


def test_copies_without_sizes_have_no_rate(cutline, traces):
    report = full_report(cutline, traces, "public/kineto-amd*")
    assert report["totals"]["h2d_bytes"] is None
    assert report["totals"]["d2h_bytes"] == 0
    assert [(row["bytes"], row["gbps"]) for row in report["bandwidth"]] == [(None, None)]


def test_one_gpu_of_two_counts_its_own_process(cutline, traces):
    report = full_report(cutline, traces, "public/nsys-amgx-cg-2gpu-2000", "--gpu-id", "1")
    assert (report["totals"]["processes"], report["totals"]["gpus_with_work"]) == (1, 1)
    assert [row["gpu"] for row in report["overlap"]] == [1]


def test_ranks_say_how_they_were_lined_up(cutline, traces, tmp_path):
    for path in traces.glob("public/kineto-dlrm-8gpu-rank*"):
        (tmp_path / path.name).symlink_to(path)
    text = cutline("report", tmp_path).stdout
    assert "on 8 GPUs (8 processes)" in text
    assert "lined up by the wall-clock times" in text
    assert len(text.splitlines()) <= 50
