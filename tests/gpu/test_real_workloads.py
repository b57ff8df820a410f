"""The workloads on real GPUs, all of those present: results, records, findings and re-execution."""

import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from conftest import BUILD, Cutline  # noqa: E402

BIN = BUILD / "bin"
MIB = 1 << 20
TIMED = ("--range", "timed")
WORKLOAD_CAUSES = {
    "pipeline": "pageable-copy",
    "streams": "early-sync",
    "texture": "context-creation",
    "exchange": "host-bounce",
    "share": "unfair-share",
}

pytestmark = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="no NVIDIA GPU")
cutline = Cutline()


def run(command):
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


def fault_causes():
    listing = run([BIN / "cutline-faults", "--help"]).stdout.split("CAUSE is one of:")[1]
    return re.findall(r"^  (\S+)", listing, re.MULTILINE)


PROGRAMS = [*WORKLOAD_CAUSES, *fault_causes()]


def command_for(program):
    if program in WORKLOAD_CAUSES:
        return [BIN / f"cutline-{program}"]
    return [BIN / "cutline-faults", program]


@pytest.fixture(autouse=True)
def profiles(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTLINE_PROFILE_DIR", str(tmp_path / "profiles"))
    return tmp_path / "profiles"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")

    def trace(program, form):
        path = folder / f"{program}-{form}.sqlite"
        if not path.exists():
            result = cutline("record", "-o", path, "--", *command_for(program), f"--{form}")
            assert "result correct" in result.stdout
        return path

    return trace


@pytest.mark.parametrize(
    "command",
    [
        "pipeline --issue threads",
        "pipeline --issue turns --lanes 3 --mib 5",
        "streams --order copies-first --mib1 1",
        "streams --order transfer-streams --streams0 3 --memory pageable",
        "texture --size 333 --radius 7 --lanes 3",
        "texture --faulty --contexts beforehand --lanes 2 --repeat 2",
        "exchange --steps 3 --repeat 2",
    ],
)
def test_flags_keep_the_result_correct(command):
    name, *flags = command.split()
    result = run([*command_for(name), *flags])
    assert result.returncode == 0, result.stderr
    assert re.search(r"^timed: [\d.]+ ms \(median of \d+\), result correct$", result.stdout, re.M)


@pytest.mark.parametrize(
    ("program", "form", "issued"),
    [
        ("streams", "faulty", {"kernels": 174, "h2d_copies": 22, "h2d_bytes": 22 * 16 * MIB}),
        ("streams", "tuned", {"kernels": 174, "h2d_copies": 22, "h2d_bytes": 22 * 16 * MIB}),
        ("texture", "faulty", {"kernels": 8, "h2d_bytes": 2 * MIB, "d2h_bytes": MIB}),
        ("texture", "tuned", {"kernels": 8, "h2d_bytes": 2 * MIB, "d2h_bytes": MIB}),
        ("exchange", "faulty", {"kernels": 16, "h2d_bytes": 1024 * MIB, "d2h_bytes": 1024 * MIB}),
        ("share", "faulty", {"processes": 2, "h2d_copies": 84, "h2d_bytes": 2604 * MIB}),
    ],
)
def test_trace_holds_what_was_issued(recorded, program, form, issued):
    totals = cutline.json("report", recorded(program, form), *TIMED)["totals"]
    assert {key: totals[key] for key in issued} == issued


def test_pipeline_uses_every_gpu(recorded):
    gpus = len(cutline.json("calibrate")["gpus"])
    totals = cutline.json("report", recorded("pipeline", "tuned"), *TIMED)["totals"]
    assert totals["gpus_with_work"] == gpus
    assert totals["h2d_bytes"] == max(gpus, 2) * 64 * MIB


@pytest.mark.parametrize("program", PROGRAMS)
def test_faulty_form_gets_its_finding(recorded, program):
    findings = cutline.json("report", recorded(program, "faulty"), *TIMED)["findings"]
    assert [finding["cause"] for finding in findings][:1] == [WORKLOAD_CAUSES.get(program, program)]


@pytest.mark.parametrize("program", PROGRAMS)
def test_tuned_form_gets_none(recorded, program):
    assert cutline.json("report", recorded(program, "tuned"), *TIMED)["findings"] == []


def test_calibration_is_saved_and_embedded(profiles, tmp_path):
    result = cutline.json("calibrate")
    assert len(list(profiles.iterdir())) == len(result["gpus"])
    assert all(row["pinned_h2d_gbps"] > 0 for row in result["copies"])
    trace = tmp_path / "calibrated.sqlite"
    cutline("record", "-o", trace, "--", *command_for("pipeline"), "--faulty")
    with closing(sqlite3.connect(trace)) as database:
        assert database.execute("select count(*) from _calibrations").fetchone()[0] > 0


def test_reexecution_runs_the_fix(recorded):
    replay = ("replay", recorded("pageable-copy", "faulty"), *TIMED, "--gpu")
    assert (
        cutline.json(*replay, "--fix", "all")["measured_ns"] < cutline.json(*replay)["measured_ns"]
    )


def test_reexecution_stops_at_its_limit(recorded):
    trace = recorded("texture", "tuned")
    result = cutline("replay", trace, *TIMED, "--gpu", "--time-limit", "100ms", status=1)
    assert "stopped at the time limit" in result.stderr


def test_ctrl_c_stops_a_long_kernel(recorded):
    trace = recorded("streams", "tuned")
    command = [cutline.path, "replay", trace, *TIMED, "--gpu", "--scale-kernels", "8000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as replay:
        time.sleep(2)
        replay.send_signal(signal.SIGINT)
        # The pipe closes only when the process that holds the GPU has gone too.
        assert replay.communicate(timeout=15)[0] == b""
    assert replay.returncode == -signal.SIGINT
