#!/usr/bin/env python3
"""Compares simulated and re-executed times with those of programs that were really fixed.

Needs a GPU. In each round, runs every workload and fault program in both forms, records the faulty
one, and replays that trace on the GPU without and with its fix. The table, on standard output,
compares medians over the rounds, since the host's pace differs from process to process. FOLDER gets
the last round's traces, their labels (expected.tsv) and every round's times (times.json).
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

Times = dict[str, list[float]]
TUNED = ("--tuned",)


@dataclass(frozen=True)
class Program:
    name: str
    symptom: str
    cause: str
    fix: tuple[str, ...] = TUNED  # the flags that make the cause's fix and no other
    passes: int = 5

    def command(self, folder: Path, form: str) -> list[str | Path]:
        flags = self.fix if form == "fixed" else ("--faulty",)
        if self.name == self.cause:
            return [folder / "cutline-faults", self.cause, *flags]
        return [folder / f"cutline-{self.name}", *flags]


FAULT_SYMPTOMS = {
    "pageable-copy": "serialized-h2d",
    "blocking-copy": "serialized-h2d",
    "early-sync": "serialized-h2d",
    "default-stream": "serialized-h2d",
    "single-stream": "any",
    "issue-order": "any",
    "turn-taking": "serialized-h2d",
    "alloc-in-loop": "serialized-h2d",
    "small-copies": "slow-transfer",
    "host-bounce": "slow-transfer",
    "page-migration": "slow-transfer",
    "unfair-share": "lopsided-bandwidth",
    "context-creation": "init-stall",
    "module-load": "init-stall",
    "slow-allocation": "init-stall",
    "input-wait": "any",
    "launch-bound": "any",
}
PROGRAMS = [
    Program("pipeline", "serialized-h2d", "pageable-copy"),
    Program("streams", "serialized-h2d", "early-sync"),
    Program(
        "texture", "init-stall", "context-creation", ("--faulty", "--contexts", "beforehand"), 1
    ),
    Program("exchange", "slow-transfer", "host-bounce"),
    Program("share", "lopsided-bandwidth", "unfair-share"),
    *(Program(cause, symptom, cause) for cause, symptom in FAULT_SYMPTOMS.items()),
]
# Each column of errors: its title, the time judged, and the truth.
ERRORS = [
    ("re-executed", "faulty_gpu", "faulty"),
    ("re-executed with the fix", "fixed_gpu", "fixed"),
    ("simulated with the fix", "fixed_simulated", "fixed"),
]


def output_of(command: list[str | Path]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout


def timed_ms(command: list[str | Path]) -> float:
    return float(re.findall(r"^timed: ([\d.]+) ms", output_of(command), re.MULTILINE)[0])


def run(program: Program, binaries: Path, times: Times) -> None:
    for form in ("faulty", "fixed"):
        command = [*program.command(binaries, form), "--repeat", str(program.passes)]
        times[form].append(timed_ms(command))


def record(program: Program, form: str, binaries: Path, folder: Path, times: Times) -> None:
    trace = folder / f"{program.name}-{form}.sqlite"
    recorder: list[str | Path] = [binaries / "cutline", "record", "--force", "-o", trace, "--"]
    times[f"{form}_traced"].append(timed_ms(recorder + program.command(binaries, form)))


def replay(program: Program, binaries: Path, folder: Path, times: Times) -> None:
    trace = folder / f"{program.name}-faulty.sqlite"
    command: list[str | Path] = [binaries / "cutline", "replay", trace, "--range", "timed"]
    fixes: dict[str, list[str]] = {"faulty": [], "fixed": ["--fix", program.cause]}
    for form, fix in fixes.items():
        result = json.loads(output_of([*command, "--gpu", "--json", *fix]))
        times[f"{form}_gpu"].append(result["measured_ns"] / 1e6)
        if result["predicted_ns"] is not None:
            times[f"{form}_simulated"].append(result["predicted_ns"] / 1e6)


def measure(program: Program, options: argparse.Namespace, last: bool, times: Times) -> None:
    run(program, options.binaries, times)
    record(program, "faulty", options.binaries, options.folder, times)
    # Only the tuned form is sure to have no finding, as its label will say.
    if last and program.fix == TUNED:
        record(program, "fixed", options.binaries, options.folder, times)
    if not options.no_replay:
        replay(program, options.binaries, options.folder, times)


def cell(times: Times, key: str) -> str:
    return f"{median(times[key]):.2f}" if times.get(key) else "-"


def labels(results: dict[str, Times]) -> str:
    rows = [["trace", "symptom", "cause", "untraced_ms", "traced_ms", "fixed_untraced_ms"]]
    for program in PROGRAMS:
        times = results.get(program.name, {})
        if times.get("faulty_traced"):
            traced = f"{times['faulty_traced'][-1]:.2f}"
            faulty = [cell(times, "faulty"), traced, cell(times, "fixed")]
            rows.append([f"{program.name}-faulty", program.symptom, program.cause, *faulty])
        if times.get("fixed_traced"):
            fixed = [cell(times, key) for key in ("fixed", "fixed_traced")]
            rows.append([f"{program.name}-fixed", "-", "-", *fixed, "-"])
    return "".join("\t".join(row) + "\n" for row in rows)


def table(results: dict[str, Times]) -> str:
    rows = [["program", "faulty, ms", "fixed, ms", *(title for title, _, _ in ERRORS)]]
    rows.append(["---", *["--:"] * (len(rows[0]) - 1)])
    errors: list[list[float]] = [[] for _ in ERRORS]
    for name, times in results.items():
        row = [f"`{name}`", cell(times, "faulty"), cell(times, "fixed")]
        for column, (_, judged, truth) in zip(errors, ERRORS, strict=True):
            if times.get(judged) and times.get(truth):
                column.append(median(times[judged]) / median(times[truth]) - 1)
                row.append(f"{column[-1]:+.1%}")
            else:
                row.append("-")
        rows.append(row)
    sizes = [[abs(error) for error in column] for column in errors]
    rows.append(["median error", "", "", *(f"{median(c):.1%}" if c else "-" for c in sizes)])
    rows.append(["worst error", "", "", *(f"{max(c):.1%}" if c else "-" for c in sizes)])
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "binaries", type=Path, metavar="BIN", help="holds cutline and the workloads"
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these programs")
    parser.add_argument("--no-replay", action="store_true", help="only run and record")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ["CUTLINE_PROFILE_DIR"] = str(options.folder.resolve())
    calibration = output_of([options.binaries / "cutline", "calibrate"])
    (options.folder / "calibration.txt").write_text(calibration)

    programs = [each for each in PROGRAMS if not options.only or each.name in options.only]
    results: dict[str, Times] = {program.name: defaultdict(list) for program in programs}
    failed = False
    for left, program in product(reversed(range(options.rounds)), programs):
        try:
            measure(program, options, left == 0, results[program.name])
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            print(error, error.stderr, sep="\n", file=sys.stderr)
            failed = True
        (options.folder / "times.json").write_text(json.dumps(results, indent=1))
        (options.folder / "expected.tsv").write_text(labels(results))
    print(table(results))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
