#!/usr/bin/env python3
"""Times each command and output form on each kind of input, beside the peers, as Markdown tables.

The peers are `nsys stats` and `nsys analyze` on the same export, and a bare parse of the same JSON.
Inputs are made on first use and kept: about 13 GB at full size. Needs cc and GNU time.

Every time is a mean, since the fastest or the median of short runs would leave out disturbances
that no long run escapes. In each round a command runs twice on the small input, once on the large
one, and on the small one again, so that both meet the same machine. The exit status is 1 if a
command failed, and 3 if a target was missed.
"""

import argparse
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import inputs

HERE = Path(__file__).resolve().parent
SMALL, LARGE = 1_000_000, 10_000_000
KINETO_1GB = 2_880_000

# The targets.
LEAD_OVER_PEERS = {("nsys stats",): 2, ("nsys stats", "nsys analyze"): 10, ("bare parse",): 0.5}
MAX_GROWTH = 12
MAX_WINDOW_GROWTH = 2
MAX_BYTES_PER_RECORD = 75
MAX_SMALL_TRACE_MS = 50

# {} is the trace. Output files land in a temporary folder.
COMMANDS = {
    "report": "report {}",
    "report --json": "report {} --json",
    "report .md": "report {} -o out.md",
    "report .csv": "report {} -o out.csv",
    "report .html": "report {} -o out.html",
    "report 10 ms": "report {} --from 150ms --to 160ms",
    "replay": "replay {} --scale-kernels 0.5",
    "diff": "diff {} {}",
    "plot": "plot {} -o out.svg",
    "import": "import {} -o out.sqlite",
    "export": "export {} -o -",  # its gigabytes would time the disk
}


@dataclass
class Result:
    """The runs of one command on one input."""

    runs: list[float] = field(default_factory=list)
    peak_bytes: int = 0

    @property
    def seconds(self) -> float:
        return statistics.mean(self.runs)

    def add_run(self, command: list[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            # A child of Python would inherit Python's own peak, so GNU time starts the command.
            timed = ["time", "-f", "%M", "-o", "peak", *command]
            start = time.perf_counter()
            subprocess.run(
                timed, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
            )
            self.runs.append(time.perf_counter() - start)
            self.peak_bytes = max(self.peak_bytes, int(Path(folder, "peak").read_text()) * 1024)


@dataclass
class Row:
    """One input. A command that failed has no result."""

    kind: str
    records: int
    files: list[Path]
    commands: dict[str, list[str]]
    results: dict[str, Result]

    @property
    def label(self) -> str:
        size_bytes = sum(file.stat().st_size for file in self.files)
        return f"{self.kind}, {self.records / 1e6:.1f}M, {size_bytes / 1e6:,.0f} MB"

    def run(self, name: str) -> None:
        try:
            if name in self.results:
                self.results[name].add_run(self.commands[name])
        except subprocess.CalledProcessError as error:
            print(f"FAILED: {error.stderr.decode(errors='replace').strip()}", file=sys.stderr)
            del self.results[name]

    def bytes_per_record(self, name: str) -> float:
        return self.results[name].peak_bytes / self.records


@dataclass
class Target:
    """A limit, and the figures that must keep to it, by where each was measured."""

    title: str
    limit: float
    figures: dict[str, float]
    is_floor: bool = False

    def misses(self) -> dict[str, float]:
        return {
            place: figure
            for place, figure in self.figures.items()
            if (figure < self.limit if self.is_floor else figure > self.limit)
        }


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.folder: Path = options.folder.resolve()
        self.cutline = str(options.cutline.resolve())
        self.makers: dict[str, Callable[[Path, int], int]] = {
            "nsys": inputs.nsys,
            "cutline": self.make_cutline_trace,
            "nvprof": inputs.nvprof,
            "kineto": inputs.kineto,
            "256 ranks": inputs.job,
            "10,000 streams": inputs.many_streams,
            "1,000 threads": inputs.many_threads,
            "distinct names": inputs.many_names,
        }

    def make_cutline_trace(self, path: Path, wanted: int) -> int:
        source, records = self.input("nsys", wanted)
        subprocess.run([self.cutline, "import", source, "-o", path], check=True)
        return records

    def input(self, kind: str, wanted: int) -> tuple[Path, int]:
        """The count is written last, so an input that was interrupted is made again."""
        folder = self.folder / f"{re.sub('[^a-z0-9]+', '-', kind)}-{wanted}"
        trace, count = folder / "trace", folder / "records"
        if not count.exists():
            print(f"making {trace}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            count.write_text(str(self.makers[kind](trace, wanted)))
        return trace, int(count.read_text())

    def peers(self, kind: str, trace: Path) -> dict[str, list[str]]:
        if kind == "kineto":
            floor = self.folder / "json_floor"
            subprocess.run(["cc", "-O2", HERE / "json_floor.c", "-lyajl", "-o", floor], check=True)
            return {"bare parse": [str(floor), str(trace)]}
        if kind != "nsys" or not self.options.nsys:
            return {}
        named = trace.with_suffix(".sqlite")  # nsys goes by the extension
        if not named.exists():
            os.link(trace, named)
        return {
            f"nsys {verb}": [self.options.nsys, verb, str(named)] for verb in ("stats", "analyze")
        }

    def row(self, kind: str, wanted: int) -> Row:
        trace, records = self.input(kind, wanted // 10 if self.options.quick else wanted)
        # The peers come first, next to the report that they are compared with.
        commands = self.peers(kind, trace) | {
            name: [self.cutline, *(word.format(trace) for word in words.split())]
            for name, words in COMMANDS.items()
            if re.search(self.options.commands, name)
        }
        files = list(trace.iterdir()) if trace.is_dir() else [trace]
        return Row(kind, records, files, commands, {name: Result() for name in commands})

    def measure(self, kind: str) -> list[Row]:
        """The rows of one kind of input, smallest first."""
        sizes = [SMALL, KINETO_1GB, LARGE] if kind == "kineto" else [SMALL, LARGE]
        small, *larger = rows = [self.row(kind, size) for size in sizes]
        for number in range(1, self.options.rounds + 1):
            for row in rows:  # warms the cache
                subprocess.run(["cat", *row.files], stdout=subprocess.DEVNULL, check=True)
            for name in small.commands:
                print(f"{kind}, round {number}: {name}", file=sys.stderr)
                for row in (small, small, *larger, small):
                    row.run(name)
        return rows

    def series(self) -> Iterator[list[Row]]:
        return (self.measure(kind) for kind in self.makers if re.search(self.options.inputs, kind))


def growth(rows: list[Row], name: str) -> float | None:
    if name not in rows[0].results or name not in rows[-1].results:
        return None
    return rows[-1].results[name].seconds / rows[0].results[name].seconds


def lead(row: Row, peer: tuple[str, ...]) -> float | None:
    """How many times faster the report is than the peer's commands together."""
    if not all(name in row.results for name in ("report", *peer)):
        return None
    return sum(row.results[name].seconds for name in peer) / row.results["report"].seconds


def find_targets(series: list[list[Row]], small_trace_ms: float) -> list[Target]:
    targets = [
        Target(
            f"times faster than {' + '.join(peer)}",
            least,
            {row.label: ratio for rows in series for row in rows if (ratio := lead(row, peer))},
            is_floor=True,
        )
        for peer, least in LEAD_OVER_PEERS.items()
    ]
    growths = {
        f"{rows[0].kind}: {name}": ratio
        for rows in series
        for name in COMMANDS
        if (ratio := growth(rows, name))
    }
    windows = {place: ratio for place, ratio in growths.items() if place == "cutline: report 10 ms"}
    memory = {
        f"{rows[-1].kind}: {name}": rows[-1].bytes_per_record(name)
        for rows in series
        for name in COMMANDS
        if name in rows[-1].results
    }
    targets += [
        Target("time for ten times the records", MAX_GROWTH, growths),
        Target("the same, for a narrow window on a cutline trace", MAX_WINDOW_GROWTH, windows),
        Target("bytes a record, on the largest inputs", MAX_BYTES_PER_RECORD, memory),
        Target("ms for 5,800 records, gzipped", MAX_SMALL_TRACE_MS, {"report": small_trace_ms}),
    ]
    return [target for target in targets if target.figures]


def print_table(title: str, header: list[str], lines: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for cells in [header, ["---"] + ["--:"] * (len(header) - 1), *lines]:
        print("| " + " | ".join(cells) + " |")


def print_targets(targets: list[Target]) -> None:
    lines = []
    for target in targets:
        figures = target.figures.values()
        missed = [f"{place} ({figure:.2f})" for place, figure in target.misses().items()]
        lines.append(
            [
                target.title,
                f"{'at least' if target.is_floor else 'at most'} {target.limit}",
                f"{statistics.median(figures):.1f}",
                f"{min(figures) if target.is_floor else max(figures):.1f}",
                f"{len(figures) - len(missed)} of {len(figures)}",
                "; ".join(missed) or "none",
            ]
        )
    print_table("Targets:", ["figure", "target", "median", "worst", "met", "missed"], lines)


def print_peers(rows: list[Row]) -> None:
    lines = []
    for row in rows:
        for peer in LEAD_OVER_PEERS:
            if ratio := lead(row, peer):
                ours = row.results["report"].seconds
                peak = max(row.bytes_per_record(name) for name in peer)
                figures = [f"{ours * ratio:.2f}", f"{peak:.0f}", f"{ours:.2f}", f"{ratio:.2f}"]
                lines.append([row.label, " + ".join(peer), *figures])
    header = ["input", "peer", "peer s", "peer bytes a record", "report s", "peer / report"]
    if lines:
        print_table("The full report beside its peers:", header, lines)


def print_measurements(series: list[list[Row]]) -> None:
    rows = [row for sizes in series for row in sizes]
    names = [name for name in COMMANDS if name in rows[0].commands]
    header = ["input", *names]

    def line(row: Row, text: Callable[[Row, str], str]) -> list[str]:
        return [row.label, *(text(row, n) if n in row.results else "failed" for n in names)]

    def multiple(sizes: list[Row], name: str) -> str:
        ratio = growth(sizes, name)
        return f"{ratio:.1f}" if ratio else "failed"

    seconds = [line(row, lambda r, n: f"{r.results[n].seconds:.2f}") for row in rows]
    print_table("Seconds:", header, seconds)
    multiples = [[sizes[0].kind, *(multiple(sizes, name) for name in names)] for sizes in series]
    print_table("Time for ten times the records, as a multiple:", header, multiples)
    memory = [line(row, lambda r, n: f"{r.bytes_per_record(n):.0f}") for row in rows]
    print_table("Peak memory, in bytes a record:", header, memory)


def print_conditions(series: list[list[Row]]) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{len(os.sched_getaffinity(0))} cores of {processor}, warm cache.")
    spreads = [
        max(result.runs) / min(result.runs) - 1
        for rows in series
        for result in rows[-1].results.values()
        if len(result.runs) > 1
    ]
    if spreads:
        print(
            f"Runs of one command on a large input differed by {statistics.median(spreads):.0%} "
            f"in the median, and by {max(spreads):.0%} at most."
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--cutline", type=Path, default=HERE.parent / "build/bin/cutline", help="the binary to time"
    )
    add("--nsys", default=shutil.which("nsys"), help="the nsys to compare with (default: on PATH)")
    add(
        "--folder", type=Path, default=HERE.parent / "build/bench", help="where the inputs are kept"
    )
    add("--quick", action="store_true", help="use a tenth of the records")
    add("--inputs", default="", metavar="REGEX", help="only these inputs, such as 'nsys|kineto'")
    add("--commands", default="", metavar="REGEX", help="only these commands, such as '^report$'")
    add("--rounds", type=int, default=2, help="runs of each command on each large input")
    options = parser.parse_args()
    if not options.nsys:
        print("nsys is not on PATH, so it is left out; see --nsys", file=sys.stderr)

    benchmark = Benchmark(options)
    series = list(benchmark.series())
    if not series:
        parser.error("--inputs matches no input")
    small_trace = Result()
    for _ in range(10):
        small_trace.add_run([benchmark.cutline, "report", str(inputs.SEED)])
    targets = find_targets(series, small_trace.seconds * 1000)
    rows = [row for sizes in series for row in sizes]
    print_conditions(series)
    print_targets(targets)
    print_peers(rows)
    print_measurements(series)
    if any(len(row.results) < len(row.commands) for row in rows):
        return 1
    return 3 if any(target.misses() for target in targets) else 0


if __name__ == "__main__":
    sys.exit(main())
