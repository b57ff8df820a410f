"""cutline plot: what the pictures show, in every medium, for traces of every shape."""

import html
import json
import random
import re
import signal
import sqlite3
import string
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import pytest
from samples import write_sample
from scenes import HOSTILE_NAMES, MIB, Scene, browse, crowd, hostile, pipeline

KINDS = ["timeline", "bandwidth", "sizes", "overlap", "startup"]
SVG = "{http://www.w3.org/2000/svg}"

# Lists the labels that touch each other or the edge, in Arial and in its widest stand-in.
COLLISIONS = """<script>
const faults = [];
let labels = 0;
for (const font of ['Arial', 'DejaVu Sans'])
  for (const svg of document.querySelectorAll('svg')) {
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent.trim());
    texts.forEach(text => text.style.fontFamily = font);
    const edge = svg.getBoundingClientRect();
    const boxes = texts.map(text => text.getBoundingClientRect());
    labels += boxes.length;
    boxes.forEach((a, i) => {
      if (a.left < edge.left || a.right > edge.right || a.top < edge.top || a.bottom > edge.bottom)
        faults.push(['cut off', texts[i].textContent]);
      // A line's box has some air above and below its letters.
      boxes.slice(0, i).forEach((b, j) => {
        if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
          faults.push([texts[i].textContent, texts[j].textContent]);
      });
    });
  }
document.body.textContent = JSON.stringify({labels, faults});
</script>"""


@pytest.fixture
def plot(cutline, tmp_path):
    """Draws to a file in the test's folder, and returns its path."""

    def draw(*args, name="plot.svg"):
        cutline("plot", *args, "-o", tmp_path / name, cwd=tmp_path)
        return tmp_path / name

    return draw


@pytest.fixture
def trace(tmp_path):
    return pipeline().save(tmp_path / "run.json")


def labels(svg):
    texts = ElementTree.parse(svg).iter(SVG + "text")
    return ["".join(text.itertext()).replace("\u2060", "") for text in texts]


def boxes(script, ink):
    """The data of each panel that paints boxes in that ink."""
    blocks = re.findall(rf"^\${ink}_boxes << END\n(.*?)^END", script.read_text(), re.M | re.S)
    return [[tuple(map(float, line.split())) for line in block.splitlines()] for block in blocks]


def assert_legible(pictures, folder):
    page = folder / "labels.html"
    inline = (svg.read_text().split("?>", 1)[1] for svg in pictures)
    page.write_text("<!DOCTYPE html><meta charset=utf-8><body>" + "".join(inline) + COLLISIONS)
    result = json.loads(
        html.unescape(re.search("<body>(.*)</body>", browse(page, folder), re.S)[1])
    )
    assert result["labels"] > 10 * len(pictures)
    assert result["faults"] == []


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_in_every_medium(plot, trace, kind):
    assert "run.json" in labels(plot(trace, "--kind", kind))
    assert plot(trace, "--kind", kind, name="a.PNG").read_bytes().startswith(b"\x89PNG")
    assert plot(trace, "--kind", kind, name="a.pdf").read_bytes().endswith(b"%%EOF\n")
    lines = plot(trace, "--kind", kind, name="a.txt").read_text().splitlines()
    assert lines[0] == "run.json"
    assert 50 < max(map(len, lines)) <= 100


def test_timeline_marks_the_finding_and_the_critical_path(cutline, plot, trace):
    svg = plot(trace, "--all", "--script")
    title = cutline.json("report", trace)["findings"][0]["title"]
    assert any(label.startswith("1. " + title) for label in labels(svg))
    assert {"finding 1", "critical path", "stream 20", "stream 27", "step"} <= set(labels(svg))
    script = svg.with_suffix(".gp")
    assert boxes(script, "finding")
    assert boxes(script, "path")
    (uploads,) = boxes(script, "h2d")
    assert [x1 - x0 for x0, _, x1, _ in uploads] == pytest.approx([2_900_000] * 8, abs=2)
    assert len({y0 for _, y0, _, _ in uploads}) == 8


def test_the_work_phase_is_the_default_view(plot, tmp_path):
    scene = pipeline()
    for event in scene.events:
        event["ts"] += 5_000_000
    scene.call("cudaFree", 0, 4_000_000)
    trace = scene.save(tmp_path / "late.json")
    shown = labels(plot(trace))
    assert any(label.startswith("work phase") for label in shown)
    assert "cudaFree" not in shown
    assert "cudaFree" in labels(plot(trace, "--all"))
    assert "cudaFree" in labels(plot(trace, "--from", "0"))


def test_two_traces_share_one_axis(plot, trace, tmp_path):
    shorter = pipeline(streams=2).save(tmp_path / "short.json")
    svg = plot(trace, shorter, "--all", "--script")
    first, second = re.findall(r"^plot (\[0:\d{4,}\])", svg.with_suffix(".gp").read_text(), re.M)
    assert first == second
    assert "ends 18.0 ms sooner" in labels(svg)


def test_bandwidth_stacks_each_lanes_rate(plot, tmp_path):
    scene = Scene()
    scene.upload(90 * MIB, 100, 90 * MIB / 9000, gpu=0)
    scene.upload(10 * MIB, 100, 10 * MIB / 1000, gpu=1, thread=1)
    svg = plot(scene.save(tmp_path / "uneven.json"), "--kind", "bandwidth", "--all", "--script")
    assert {"GPU 0: 90 MiB, 90%", "GPU 1: 10 MiB, 10%"} <= set(labels(svg))
    for ink, rates in (("series1", (0, 9)), ("series2", (9, 10))):
        (layer,) = boxes(svg.with_suffix(".gp"), ink)
        _, bottom, _, top = max(layer, key=lambda box: box[2] - box[0])
        assert (bottom, top) == pytest.approx(rates, abs=0.2)


def test_sizes_and_overlap_give_their_figures(plot, trace):
    shown = labels(plot(trace, "--kind", "sizes,overlap", "--all"))
    assert {"8 x 16 MiB, 5.79 GB/s", "H2D, pageable", "kernels and copies at once"} <= set(shown)


def test_a_trace_without_copies_says_so(plot, tmp_path):
    svg = plot(hostile().save(tmp_path / "kernels.json"), "--kind", "bandwidth")
    assert any("no copy" in label for label in labels(svg))


@pytest.mark.parametrize("kind", KINDS)
def test_an_incomplete_trace_says_so(plot, trace, kind):
    assert not any("Incomplete" in label for label in labels(plot(trace, "--kind", kind)))
    trace.write_text(trace.read_text()[:-400])
    assert any(label.startswith("Incomplete") for label in labels(plot(trace, "--kind", kind)))


def test_a_predicted_trace_says_so(cutline, plot, trace, tmp_path):
    predicted = tmp_path / "what-if.sqlite"
    cutline("replay", trace, "--scale-kernels", "0.5", "-o", predicted)
    warnings = [label for label in labels(plot(trace, predicted)) if "Predicted" in label]
    assert warnings == ["Predicted: what-if.sqlite is simulated, not measured"]


def test_a_synthetic_trace_says_so(cutline, plot, trace, tmp_path):
    stored = tmp_path / "made-up.sqlite"
    cutline("import", trace, "-o", stored)
    with closing(sqlite3.connect(stored)) as database, database:
        database.execute("UPDATE _run SET origin = 2")
    assert any(label.startswith("Synthetic") for label in labels(plot(stored)))


def test_a_view_with_next_to_nothing_in_it(plot, trace, tmp_path):
    instant = Scene()
    instant.op("kernel", "blink", 0, 100, 0)
    assert "stream 7" in labels(plot(instant.save(tmp_path / "instant.json"), "--kind", "all"))
    assert "stream 20" in labels(plot(trace, "--kind", "all", "--from", "1ms", "--to", "1000001ns"))


def test_the_script_redraws_the_picture(plot, trace, tmp_path):
    svg = plot(trace, "--script", "--kind", "all", name="|it's `x`.svg")
    drawn = svg.read_bytes()
    svg.unlink()
    with svg.with_suffix(".gp").open() as script:
        done = subprocess.run(
            ["gnuplot"], stdin=script, cwd=tmp_path, capture_output=True, check=True
        )
    assert svg.read_bytes() == drawn
    assert done.stderr == b""


def test_hostile_names_stay_text(cutline, plot, tmp_path):
    trace = hostile().save(tmp_path / "`touch pwned`'\n<b>.json")
    svg = plot(trace, "--all", "--width", "1600")
    assert not list(ElementTree.parse(svg).iter(SVG + "script"))
    shown = labels(svg)
    assert "`touch pwned`'\\n<b>.json" in shown
    for start in (
        'it\'s "quoted"',
        "`touch pwned",
        "</text></svg>",
        "two\\nlines",
        "\\x1b[31m",
        "&#x0;",
    ):
        assert any(label.startswith(start) for label in shown), start
    for name in ("a.png", "a.pdf"):
        assert plot(trace, "--all", name=name).stat().st_size > 1000
    for name in HOSTILE_NAMES:
        text = cutline("plot", trace, "--range", name, cwd=tmp_path).stdout
        assert name[:4].replace("\n", "\\n").replace("\x1b", "\\x1b") in text
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
    assert not (tmp_path / "pwned").exists()


def test_random_punctuation_comes_out_as_typed(plot, tmp_path):
    rng = random.Random(7)
    names = ["r" + "".join(rng.choices(string.punctuation + "0x7U", k=9)) for _ in range(300)]
    scene = Scene()
    for index, name in enumerate(names):
        scene.range(name, 10 + 100 * (index % 50), 99, thread=index // 50)
    for thread in range(6):
        scene.kernel("work", 10, 5000, thread=thread)
    for first in (0, 100, 200):
        shown = labels(plot(scene.save(tmp_path / "marks.json"), "--all", "--width", "8000"))
        assert set(names[first : first + 100]) <= set(shown)
        scene.events = scene.events[100:]


def test_one_gpu_can_be_selected(plot, tmp_path):
    trace = crowd(gpus=3, rounds=4).save(tmp_path / "three.json")
    shown = labels(plot(trace, "--gpu-id", "1", "--kind", "all"))
    assert {label[:5] for label in shown if label.startswith("GPU")} == {"GPU 1"}


def test_text_has_colour_only_when_asked(cutline, trace):
    plain = cutline("plot", trace, "--all").stdout
    assert re.search(r"stream 23 +[uU]{8,}", plain)
    assert "\x1b" not in plain
    assert "\x1b[38;5;" in cutline("plot", trace, "--color", "always").stdout


def test_crowded_traces_stay_small_and_legible(plot, trace, tmp_path):
    scenes = {
        "stream 20": crowd(gpus=8, streams=22, threads=8, rounds=50),
        "H2D": crowd(gpus=8, streams=22, threads=8, rounds=150),
        "kernels": crowd(streams=10_000, threads=4),
        "992 more threads": crowd(gpus=2, streams=500, threads=1000),
        "GPUs": crowd(gpus=300, threads=20, rounds=20),
    }
    pictures = []
    for index, (row, scene) in enumerate(scenes.items()):
        crowded = scene.save(tmp_path / f"{index}.json")
        pictures.append(plot(crowded, "--all", name=f"timeline{index}.svg"))
        assert row in labels(pictures[-1])
        pictures.append(plot(crowded, trace, "--kind", "all", name=f"all{index}.svg"))
    assert max(svg.stat().st_size for svg in pictures) < 2_000_000
    long_name = hostile().save(tmp_path / ("W" * 200 + ".json"))
    pictures.append(plot(long_name, trace, "--width", "700", "--kind", "all"))
    assert_legible(pictures, tmp_path)


def test_reference_traces_are_legible(plot, traces, tmp_path):
    files = sorted([*traces.glob("h100/*-faulty.*.gz"), *traces.glob("public/*.gz")])
    pictures = [plot(file, "--kind", "all", name=file.name + ".svg") for file in files]
    assert len(pictures) > 20
    assert max(svg.stat().st_size for svg in pictures) < 2_000_000
    assert_legible(pictures, tmp_path)


def test_without_gnuplot_the_message_says_what_to_install(cutline, trace, tmp_path):
    result = cutline("plot", trace, "-o", tmp_path / "a.svg", status=1, env={"PATH": "/nowhere"})
    assert "gnuplot-nox" in result.stderr
    assert list(tmp_path.iterdir()) == [trace]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--kind", "timeline,pie"], '"pie"'),
        (["-o", "a.gif"], ".svg, .png, .pdf or .txt"),
        (["--width", "5"], "--width"),
    ],
)
def test_bad_usage(cutline, trace, tmp_path, args, message):
    assert message in cutline("plot", trace, *args, status=2, cwd=tmp_path).stderr


def test_a_failing_gnuplot_is_noticed_when_sigchld_is_ignored(cutline, tmp_path):
    """The setting is inherited, and makes the kernel throw children's exit statuses away."""
    trace = write_sample("nsys", tmp_path / "sample")
    (tmp_path / "gnuplot").write_text("#!/bin/sh\necho no such terminal >&2\nexit 1\n")
    (tmp_path / "gnuplot").chmod(0o755)
    how = {
        "env": {"PATH": str(tmp_path)},
        "preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    }
    result = cutline("plot", trace, "-o", tmp_path / "run.svg", status=1, **how)
    assert "gnuplot failed: no such terminal" in result.stderr
    assert not (tmp_path / "run.svg").exists()
