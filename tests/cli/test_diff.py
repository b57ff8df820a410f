"""cutline diff on made-up runs, whose true change is known."""

import csv
import gzip
import itertools
import json
import random
import statistics

import pytest
from scenes import HOSTILE_NAMES, MIB, Scene, pipeline

GATE = ("--fail-if-slower", "2")
TIMED = ("--range", "timed")


def loop(steps=40, kernel_us=1000, host_us=0, chunks=1, gpus=(0,), stream=7, jitter=0, **options):
    """Each step thinks, launches its kernels and waits for them."""
    rng = random.Random(options.get("seed", 1))
    scene = Scene()
    now = start = 1000
    for step in range(steps):
        step_start = now
        now += host_us + 20
        length = kernel_us * (1 + rng.uniform(-jitter, jitter)) / chunks
        for gpu, chunk in itertools.product(gpus, range(chunks)):
            key = scene.call("cudaLaunchKernel", now - 19 + gpu + chunk / chunks, 0.05)
            name = options.get("name", "solve")
            scene.op("kernel", name, key, now + chunk * length, length, gpu=gpu, stream=stream)
        scene.call("cudaDeviceSynchronize", now - 2, chunks * length + 4)
        now += chunks * length + 3
        scene.range(f"step#{step}", step_start, now - step_start)
    scene.range("timed", start, now - start)
    return scene


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()
    return lambda scene: scene.save(tmp_path / f"run{next(numbers)}.json")


def test_same_capture_is_identical_in_any_file(cutline, save, tmp_path):
    trace = save(loop())
    packed = tmp_path / "packed.gz"
    packed.write_bytes(gzip.compress(trace.read_bytes()))
    cutline("import", trace, "-o", tmp_path / "imported.sqlite")
    for other in trace, packed, tmp_path / "imported.sqlite":
        assert cutline.json("diff", trace, other, *GATE)["verdict"] == "same"
        assert cutline("diff", trace, other).stdout.startswith("Same, identical")


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({}, {"kernel_us": 1050}, "slower"),
        ({}, {"kernel_us": 950}, "faster"),
        ({}, {"kernel_us": 1004}, "same"),
        ({"host_us": 9000}, {"host_us": 9500}, "unclear"),
        ({"host_us": 9000}, {"host_us": 12000}, "slower"),
    ],
)
def test_five_percent_is_a_change_in_kernels_but_noise_on_the_host(
    cutline, save, before, after, verdict
):
    traces = save(loop(**before)), save(loop(**after))
    result = cutline.json("diff", *traces, *TIMED, *GATE, status=3 if verdict == "slower" else 0)
    assert result["verdict"] == verdict
    change_ns = result["after_ns"] - result["before_ns"]
    assert result["change_low_ns"] < change_ns < result["change_high_ns"]
    assert sum(row["change_ns"] for row in result["path"]) == change_ns
    assert result["before_ns"] == cutline.json("report", traces[0], *TIMED)["wall_ns"]


def test_unclear_says_how_to_find_out(cutline, save):
    result = cutline("diff", save(loop(host_us=9000)), save(loop(host_us=9500)), *GATE)
    assert result.stdout.startswith("Unclear, within noise.")
    assert "--runs" in result.stdout
    assert "the gate passed" in result.stderr and "within noise" in result.stderr


def test_gate_allows_what_it_was_told_to(cutline, save):
    traces = save(loop()), save(loop(kernel_us=1050))
    cutline("diff", *traces, "--fail-if-slower", "6")
    result = cutline("diff", *traces, "--fail-if-slower", "4", status=3)
    assert "4.9% slower, and 4% is allowed" in result.stderr
    assert result.stdout.startswith("Slower")


@pytest.mark.parametrize("steps", [12, 100])
def test_spread_inside_the_traces_widens_the_floor(cutline, save, steps):
    traces = [save(loop(steps, jitter=0.5, seed=seed)) for seed in range(40)]
    results = [cutline.json("diff", *pair, *TIMED) for pair in itertools.pairwise(traces)]
    past_the_floor = [abs(each["after_ns"] / each["before_ns"] - 1) > 0.02 for each in results]
    assert statistics.mean(past_the_floor) > 0.5
    assert statistics.mean(each["verdict"] == "unclear" for each in results) > 0.85


def test_several_runs_resolve_what_one_cannot(cutline, save):
    sides = [
        [save(loop(host_us=base + offset)) for offset in (-40, -20, 0, 20, 40)]
        for base in (9000, 9300)
    ]
    result = cutline.json("diff", *sides[0], "--vs", *sides[1], *TIMED, *GATE, status=3)
    assert (result["verdict"], result["method"]) == ("slower", "welch")
    times = [run["time_ns"] for run in result["runs"] if run["side"] == "before"]
    assert result["before_ns"] == pytest.approx(statistics.mean(times), abs=10)
    half_width = 2.306 * statistics.stdev(times) * (2 / 5) ** 0.5
    assert result["change_high_ns"] - result["change_low_ns"] == pytest.approx(2 * half_width, 0.01)


def test_one_capture_listed_twice_is_not_two_quiet_runs(cutline, save):
    before, after = save(loop(host_us=9000)), save(loop(host_us=9100))
    result = cutline.json("diff", before, before, "--vs", after, after)
    assert (result["verdict"], result["method"]) == ("unclear", "noise-floor")
    assert any("counts once" in warning for warning in result["warnings"])


def test_folder_holds_several_runs(cutline, save, tmp_path):
    for side, base in ("old", 9300), ("new", 9000):
        (tmp_path / side).mkdir()
        for run in range(3):
            trace = save(loop(host_us=base + 10 * run))
            cutline("import", trace, "-o", tmp_path / side / f"{run}.sqlite")
    result = cutline.json("diff", tmp_path / "old", tmp_path / "new")
    assert (result["verdict"], result["method"], len(result["runs"])) == ("faster", "welch", 6)


def test_runs_are_matched_by_what_they_do(cutline, save):
    before = loop(name="_Z5solveILi16EEvPf")
    after = loop(name="void solve<32>(float*)", gpus=(3,), stream=99, kernel_us=500)
    result = cutline.json("diff", save(before), save(after), *TIMED)
    assert result["verdict"] == "faster" and result["work_differs"] is None
    [kernel] = result["kernels"]
    assert (kernel["name"], kernel["after_count"], kernel["change_ns"]) == ("solve", 40, -20000000)
    assert {row["name"]: row["after_count"] for row in result["ranges"]}["step#N"] == 40


def test_fewer_iterations_are_no_speed_up(cutline, save):
    traces = save(loop()), save(loop(steps=20))
    result = cutline.json("diff", *traces, *GATE)
    assert (result["verdict"], result["work_ratio"]) == ("unclear", pytest.approx(0.5, 0.05))
    assert "kernel launches 40 to 20" in result["work_differs"]
    assert cutline("diff", *traces).stdout.startswith("Unclear, not comparable")
    assert "iterations" in cutline.json("diff", *traces, "--range", "step")["work_differs"]


def test_fewer_iterations_hide_no_slowdown(cutline, save):
    cutline("diff", save(loop()), save(loop(steps=20, kernel_us=1500)), *GATE, status=3)


def test_faster_both_in_all_and_per_iteration_is_faster(cutline, save):
    result = cutline.json("diff", save(loop()), save(loop(steps=36, kernel_us=900)))
    assert result["verdict"] == "faster" and result["work_differs"]


def test_work_cut_up_differently_is_the_same_work(cutline, save):
    result = cutline.json("diff", save(loop(chunks=8)), save(loop(kernel_us=800)))
    assert (result["verdict"], result["work_ratio"]) == ("faster", 1)


def test_missing_gpu_is_not_comparable(cutline, save):
    traces = save(loop(gpus=(0, 1))), save(loop(kernel_us=500))
    assert cutline("diff", *traces).stdout.startswith("Unclear, not comparable: the number of GPUs")
    assert "not comparable" in cutline("diff", *traces, *GATE, status=3).stderr


def test_cut_off_trace_is_not_comparable(cutline, save):
    whole, cut = save(loop()), save(loop())
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    result = cutline.json("diff", whole, cut, *GATE, status=3)
    assert result["verdict"] == "unclear" and "incomplete" in result["reason"]


def test_other_hardware_is_named(cutline, save):
    traces = save(loop()), save(loop(kernel_us=400))
    for trace, model in zip(traces, ("Tesla V100", "NVIDIA H100"), strict=True):
        content = {"deviceProperties": [{"id": 0, "name": model}], **json.loads(trace.read_text())}
        trace.write_text(json.dumps(content))
    result = cutline.json("diff", *traces)
    assert result["hardware_differs"] == "Tesla V100 before, NVIDIA H100 after"


def test_other_kernels_are_named(cutline, save):
    result = cutline.json("diff", save(loop()), save(loop(name="fused", kernel_us=500)))
    assert result["verdict"] == "faster" and "only one side runs" in result["work_differs"]


def test_other_bytes_are_named(cutline, save):
    before, after = loop(), loop()
    before.upload(8 * MIB, 500, 200)
    after.upload(2 * MIB, 500, 50)
    assert "H2D bytes 8 MiB to 2 MiB" in cutline("diff", save(before), save(after)).stdout


def test_prediction_as_a_side(cutline, save, tmp_path):
    before, predicted = save(pipeline()), tmp_path / "predicted.sqlite"
    cutline("replay", before, "--fix", "pageable-copy", "-o", predicted)
    result = cutline.json("diff", before, predicted)
    assert (result["verdict"], result["fixed"]) == ("faster", ["pageable-copy"])
    assert any("prediction" in warning for warning in result["warnings"])
    assert cutline.json("diff", predicted, before)["new"] == ["pageable-copy"]
    assert cutline.json("diff", before, save(pipeline(streams=9)))["kept"] == ["pageable-copy"]


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_names_stay_text(cutline, save, tmp_path, name):
    before, after = loop(), loop(kernel_us=500)
    before.range(name, 2000, 9000)
    after.range(name, 2000, 4000)
    command = "diff", save(before), save(after), "--range", name
    assert name in [row["name"] for row in cutline.json(*command)["ranges"]]
    assert not set(cutline(*command).stdout) & set("\x1b\x07\u202e")
    cutline(*command, "-o", tmp_path / "diff.md")
    markdown = (tmp_path / "diff.md").read_text().replace("\\<", "")
    assert "<script" not in markdown and "<img" not in markdown and "\x1b" not in markdown
    cutline(*command, "-o", tmp_path / "diff.csv")
    with open(tmp_path / "diff.csv", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]


@pytest.mark.parametrize(
    "arguments",
    ["a", "a b c", "--vs a b", "a b --vs", "a --vs b --vs c", "a b --fail-if-slower much"],
)
def test_bad_usage(cutline, arguments):
    assert cutline("diff", *arguments.split(), status=2).stderr.startswith("cutline: ")


def test_bad_input_is_named_and_writes_nothing(cutline, save, tmp_path):
    result = cutline("diff", save(loop()), "gone.sqlite", "-o", tmp_path / "diff.md", status=1)
    assert "gone.sqlite" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run0.json"]
