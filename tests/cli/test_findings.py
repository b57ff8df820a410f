"""The findings and predictions on real captures whose faults, and fixed times, are known."""

import csv
import statistics

import pytest
from conftest import ROOT

DATA = ROOT / "tests" / "data"
TIMED = ("--range", "timed")


def causes(report, phase=None):
    return [f["cause"] for f in report["findings"] if phase in (None, f["phase"])]


@pytest.fixture(scope="module")
def labelled(traces):
    with (traces / "h100" / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [(traces / "h100" / f"{row['trace']}.sqlite.gz", row) for row in rows]


def test_each_fault_is_named_first_and_healthy_runs_get_nothing(cutline, labelled):
    for trace, row in labelled:
        timed, whole = cutline.json("report", trace, *TIMED), cutline.json("report", trace)
        assert sum(timed["path"].values()) == timed["wall_ns"]
        assert sum(whole["path"].values()) == whole["wall_ns"]
        if row["cause"] == "-":
            assert causes(timed) == causes(whole, "work") == [], trace
            continue
        assert causes(timed)[0] == row["cause"], trace
        assert row["symptom"] in ("any", timed["findings"][0]["symptom"]), trace
        assert row["cause"] in causes(whole), trace


def test_the_replay_matches_and_its_ranges_hold_the_fixed_time(cutline, labelled):
    errors, widths = [], []
    for trace, row in labelled:
        replay = cutline.json("replay", trace, *TIMED, "--fix", "all")
        errors.append(abs(replay["replayed_ns"] / replay["traced_ns"] - 1))
        if row["fixed_untraced_ms"] != "-":
            fixed_ns = float(row["fixed_untraced_ms"]) * 1e6
            assert replay["predicted_low_ns"] <= fixed_ns <= replay["predicted_high_ns"], trace
            widths.append((replay["predicted_high_ns"] - replay["predicted_low_ns"]) / fixed_ns)
    assert statistics.median(errors) < 0.005
    assert max(errors) < 0.04
    assert statistics.median(widths) < 0.5


def test_public_traces_replay_and_raise_no_false_alarm(cutline, traces):
    for trace in sorted((traces / "public").glob("*.gz")):
        report = cutline.json("report", trace)
        replay = cutline.json("replay", trace)
        assert replay["replayed_ns"] == pytest.approx(replay["traced_ns"], rel=0.02), trace
        symptoms = {finding["symptom"] for finding in report["findings"]}
        assert not symptoms & {"serialized-h2d", "lopsided-bandwidth"}, trace


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nsys-spmv-cg-2gpu-7000.sqlite", ["pageable-copy"]),
        ("nsys-saxpy-mpi-rank0.sqlite", ["pageable-copy"]),
        ("nsys-mordred-1gpu-unversioned.sqlite", ["pageable-copy"]),
        ("nsys-h100-2gpu-1s.sqlite", []),
        ("nsys-cloverleaf-1gpu.sqlite", []),
        ("nsys-jacobi-2gpu-nvlink.sqlite", ["slow-allocation"]),
        ("nvprof-v16-nccl-4gpu.nvvp", ["slow-allocation", "module-load", "context-creation"]),
        ("nvprof-v8-mnist-1gpu.nvvp", ["module-load"]),
        ("kineto-resnet50-workers0.json", ["input-wait", "launch-bound"]),
        ("kineto-amd-mi250.json", []),
    ],
)
def test_public_conclusions(cutline, traces, name, expected):
    assert causes(cutline.json("report", traces / "public" / f"{name}.gz")) == expected


def test_a_slow_allocation_is_named_and_not_the_calls_that_it_locked_out(cutline, traces):
    report = cutline.json("report", traces / "public/nvprof-v16-nccl-4gpu.nvvp.gz")
    assert report["findings"][0]["summary"].startswith("4 cudaHostAlloc calls held up")


def test_staged_peer_copies_are_pointed_out_although_they_cost_little(cutline, traces):
    staged = cutline.json("report", traces / "public/nsys-jacobi-2gpu-host-staged.sqlite.gz")
    assert ["4004 GPU-to-GPU copies went through the host" in r for r in staged["remarks"]] == [
        True
    ]
    direct = cutline.json("report", traces / "public/nsys-jacobi-2gpu-nvlink.sqlite.gz")
    assert direct["remarks"] == []


def test_public_start_up_stalls(cutline, traces):
    alexnet = cutline.json("report", traces / "public" / "kineto-alexnet-slow-start.json.gz")
    assert causes(alexnet, "startup")[:2] == ["context-creation", "module-load"]
    profiled = cutline.json("report", traces / "public/nvprof-v12-language-model-1gpu.nvvp.gz")
    assert causes(profiled, "startup") == []
    assert profiled["path"]["tracing"] == pytest.approx(2296e6, rel=0.01)


def test_early_ranks_wait_for_late_ones(cutline, traces, tmp_path):
    for rank in (traces / "public").glob("kineto-dlrm-8gpu-rank*"):
        (tmp_path / rank.name).symlink_to(rank)
    findings = cutline.json("report", tmp_path)["findings"]
    assert any("rank 7" in f["summary"] for f in findings if f["cause"] == "uneven-work")


def test_doubling_kernels_moves_everything_after_them(cutline):
    trace = DATA / "syncloop-faulty.sqlite.gz"
    replay = cutline.json("replay", trace, *TIMED, "--scale-kernels", 2)
    assert replay["predicted_ns"] == pytest.approx(31.9e6, rel=0.02)


def test_a_link_twice_as_fast_shortens_the_queue(cutline):
    replay = cutline.json("replay", DATA / "nullstream-fixed.sqlite.gz", *TIMED, "--link-gbps", 103)
    assert replay["predicted_ns"] == pytest.approx(4.07e6, rel=0.05)


def test_a_predicted_run_is_a_marked_trace_without_the_fault(cutline, tmp_path):
    trace, predicted = DATA / "syncloop-faulty.sqlite.gz", tmp_path / "predicted.sqlite"
    replay = cutline.json("replay", trace, *TIMED, "--fix", "early-sync", "-o", predicted)
    report = cutline.json("report", predicted, *TIMED)
    assert report["wall_ns"] == pytest.approx(replay["predicted_ns"], rel=0.001)
    assert report["totals"]["h2d_bytes"] == 22 << 24
    assert causes(report) == []
    assert "predicted" in cutline("report", predicted).stdout
    assert "--force" in cutline("replay", trace, "-o", predicted, status=1).stderr


def test_fixes_that_do_not_apply(cutline):
    trace = DATA / "nullstream-fixed.sqlite.gz"
    assert "does not take" in cutline("replay", trace, "--fix", "gremlins", status=2).stderr
    assert "nothing to change" in cutline("replay", trace, *TIMED, "--fix", "host-bounce").stdout
