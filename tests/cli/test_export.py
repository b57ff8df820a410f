"""cutline export, checked against the rules of Perfetto's JSON importer."""

import gzip
import json
import random
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

import pytest
from scenes import HOSTILE_NAMES, MIB, Scene, crowd, hostile, pipeline


class Export:
    """Loading one checks every rule that would make Perfetto drop or misplace an event."""

    def __init__(self, text):
        self.phases = defaultdict(list)
        for event in json.loads(text, parse_float=Decimal)["traceEvents"]:
            assert event.get("ts", 0) >= 0
            assert event.get("dur", 0) >= 0
            self.phases[event["ph"]].append(event)
        self.names = {
            (event["pid"], event["tid"]): event["args"]["name"]
            for event in self.phases["M"]
            if event["name"].endswith("_name")
        }
        self.tracks = defaultdict(list)
        for event in self.phases["X"]:
            self.tracks[event["pid"], event["tid"]].append(event)
        self.counters = defaultdict(list)
        for event in self.phases["C"]:
            key = self.names[event["pid"], 0], event["name"]
            self.counters[key].append((event["ts"], event["args"]["GB/s"]))
        self.check_tracks()
        self.check_arrows()
        for samples in self.counters.values():
            assert all(a[0] < b[0] for a, b in pairwise(samples))
            assert samples[-1][1] == 0

    def check_tracks(self):
        ids = [tid for _, tid in self.tracks] + list({pid for pid, _ in self.tracks})
        assert len(set(ids)) == len(ids)
        assert 0 not in ids
        for (pid, tid), slices in self.tracks.items():
            assert self.names[pid, 0]
            assert self.names[pid, tid]
            ends = []
            for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
                while ends and ends[-1] <= event["ts"]:
                    ends.pop()
                assert not ends or event["ts"] + event["dur"] <= ends[-1], event
                ends.append(event["ts"] + event["dur"])

    def check_arrows(self):
        starts = {(e["pid"], e["tid"], e["ts"], e["cat"] == "call") for e in self.phases["X"]}
        tails = {event["id"]: event for event in self.phases["s"]}
        assert len(tails) == len(self.phases["s"])
        for head in self.phases["f"]:
            tail = tails.pop(head["id"])
            assert (tail["cat"], tail["name"], "e") == (head["cat"], head["name"], head["bp"])
            assert tail["ts"] <= head["ts"]
            assert (tail["pid"], tail["tid"], tail["ts"], True) in starts
            assert (head["pid"], head["tid"], head["ts"], False) in starts
        assert not tails

    def slices(self, category):
        return [event for event in self.phases["X"] if event["cat"] == category]

    def bytes_counted(self, route):
        counters = (samples for (_, name), samples in self.counters.items() if name == route)
        return sum((b[0] - a[0]) * a[1] * 1000 for each in counters for a, b in pairwise(each))


@pytest.fixture
def export(cutline):
    return lambda *args: Export(cutline("export", *args, "-o", "-").stdout)


@pytest.fixture
def trace(tmp_path):
    return pipeline().save(tmp_path / "run.json")


def test_tracks_arrows_counters_and_findings(cutline, export, trace):
    result = export(trace)
    assert {"GPU 0", "stream 20", "stream 27", "critical path"} <= set(result.names.values())
    assert [event["dur"] for event in result.slices("kernel")] == [300] * 8
    assert [event["args"] for event in result.slices("copy")] == [
        {"bytes": 16 * MIB, "memory": "pageable"}
    ] * 8
    assert len(result.slices("range")) == 8
    assert len(result.phases["f"]) == 16
    assert [rate for _, rate in result.counters["GPU 0", "H2D"]] == [Decimal("5.785"), 0] * 8
    causes = {finding["cause"] for finding in cutline.json("report", trace)["findings"]}
    assert causes
    assert {event["args"]["cause"] for event in result.slices("finding")} == causes


@pytest.mark.parametrize("seed", range(5))
def test_slices_that_cannot_nest_are_all_kept(export, tmp_path, seed):
    rng = random.Random(seed)
    scene = crowd(gpus=2, streams=3, threads=2, rounds=20, seed=seed)
    for _ in range(200):
        scene.range("loose", rng.randrange(1000), rng.randrange(1, 300))
        scene.kernel("loose", 10 + rng.randrange(1000), rng.randrange(1, 300), stream=5)
    result = export(scene.save(tmp_path / "tangle.json"))
    assert len(result.slices("range")) == 200
    assert len(result.slices("kernel")) == 320
    assert "stream 5 (2)" in result.names.values()
    sent = sum(event["args"].get("bytes", 0) for event in scene.events)
    assert float(result.bytes_counted("H2D")) == pytest.approx(sent, rel=1e-3)


def test_no_arrow_points_back_in_time(export, tmp_path):
    scene = Scene()
    scene.op("kernel", "early", scene.call("cudaLaunchKernel", 100, 5), 98, 50)
    scene.kernel("late", 200, 50)
    result = export(scene.save(tmp_path / "skewed.json"))
    assert (len(result.slices("kernel")), len(result.phases["f"])) == (2, 1)


def test_the_window_options(export, trace, tmp_path):
    assert len(export(trace, "--from", "6.5ms", "--to", "11ms").slices("copy")) == 2
    result = export(crowd(gpus=3).save(tmp_path / "three.json"), "--gpu-id", "1")
    assert [name for name in result.names.values() if name.startswith("GPU")] == ["GPU 1"]


def test_hostile_names_come_back_whole(export, tmp_path):
    result = export(hostile().save(tmp_path / "names.json"))
    assert [event["name"] for event in result.slices("range")] == HOSTILE_NAMES
    assert {event["name"] for event in result.slices("kernel")} == set(HOSTILE_NAMES)


def test_many_names_are_never_mixed_up(export, tmp_path):
    names = [f"kernel_{index % 5000}" for index in range(10_000)]
    scene = Scene()
    for index, name in enumerate(names):
        scene.kernel(name, 10 + 10 * index, 5)
    result = export(scene.save(tmp_path / "many.json"))
    assert [event["name"] for event in result.slices("kernel")] == names


def test_an_incomplete_trace_says_so(export, trace):
    trace.write_text(trace.read_text()[:-400])
    assert any(event["name"].startswith("Incomplete") for event in export(trace).phases["i"])


def test_gzip_by_name(cutline, trace, tmp_path):
    for name in ("out.json", "out.json.gz"):
        cutline("export", trace, "-o", tmp_path / name)
    packed = (tmp_path / "out.json.gz").read_bytes()
    assert gzip.decompress(packed) == (tmp_path / "out.json").read_bytes()


def test_only_an_earlier_export_is_replaced(cutline, trace, tmp_path):
    recording, other = trace.read_bytes(), pipeline().save(tmp_path / "other.json")
    cutline("export", trace, "-o", trace, "--force", status=1)
    assert "--force" in cutline("export", trace, "-o", other, status=1).stderr
    assert trace.read_bytes() == other.read_bytes() == recording
    cutline("export", trace, "-o", other, "--force")
    cutline("export", trace, "-o", other)
    assert Export(other.read_text()).slices("kernel")


@pytest.mark.parametrize("name", ["out.json", "out.json.gz"])
def test_an_export_is_not_taken_for_a_trace(cutline, trace, tmp_path, name):
    cutline("export", trace, "-o", tmp_path / name)
    assert "exported for Perfetto" in cutline("report", tmp_path / name, status=1).stderr
    assert cutline.json("report", tmp_path)["totals"] == cutline.json("report", trace)["totals"]


def test_a_full_disk_is_an_error(cutline, trace):
    assert "No space left" in cutline("export", trace, "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize(
    "name",
    [
        "h100/hogs.sqlite.gz",
        "h100/texture-faulty.sqlite.gz",
        "h100/train-faulty.json.gz",
        "public/nsys-h100-2gpu-1s.sqlite.gz",
        "public/nsys-saxpy-mpi-rank0.sqlite.gz",
        "public/nvprof-v16-nccl-4gpu.nvvp.gz",
        "public/kineto-resnet50-workers4.json.gz",
    ],
)
def test_reference_traces_keep_their_totals(cutline, export, traces, name):
    result, totals = export(traces / name), cutline.json("report", traces / name)["totals"]
    kernels = result.slices("kernel")
    assert len(kernels) == totals["kernels"]
    assert sum(event["dur"] for event in kernels) * 1000 == totals["kernel_ns"]
    uploads = [event for event in result.slices("copy") if event["name"] == "H2D copy"]
    assert sum(event.get("args", {}).get("bytes", 0) for event in uploads) == totals["h2d_bytes"]
