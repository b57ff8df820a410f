"""The quick start, the tutorial, the captures and the recipe for CI."""

import os
import re

import pytest
from conftest import BUILD, ROOT, run

CAPTURES = ROOT / "examples/captures"
TABLE = (CAPTURES / "README.md").read_text()
WORKLOADS = re.findall(r"^\| `(\S+)` \| `(\S+)` \| `(\S+)` \|$", TABLE, re.MULTILINE)


def test_quickstart_shows_the_three_symptoms(tmp_path):
    """It records the workloads where there is a GPU, and reads the captures elsewhere."""
    out = tmp_path / "my plots"
    text = run(ROOT / "examples/quickstart.sh", "--bin", BUILD / "bin", "--out", out, cwd="/")
    assert ("$ cutline record" in text) != ("Using examples/captures" in text)
    for symptom in "serialized-h2d", "lopsided-bandwidth", "init-stall":
        assert symptom in text
    assert sorted(path.stem for path in out.glob("*.svg")) == sorted(row[0] for row in WORKLOADS)


@pytest.mark.parametrize(("workload", "symptom", "cause"), WORKLOADS)
def test_capture_shows_its_fault_and_the_tuned_one_none(cutline, workload, symptom, cause):
    faulty, tuned = (
        cutline.json("report", CAPTURES / f"{workload}-{form}.sqlite", "--range", "timed")
        for form in ("faulty", "tuned")
    )
    assert (faulty["findings"][0]["symptom"], faulty["findings"][0]["cause"]) == (symptom, cause)
    assert tuned["findings"] == []


@pytest.mark.parametrize("name", ["docs/tutorial.md", "docs/report.md", "README.md"])
def test_a_page_shows_what_its_commands_print(name):
    page = ROOT / name
    real = run(ROOT / "scripts/transcript.py", BUILD / "bin", page)
    assert page.read_text() == real, f"refresh it: cmake --build {BUILD} --target update-docs"


@pytest.mark.parametrize(
    ("base", "changed", "status"), [("faulty", "tuned", 0), ("tuned", "faulty", 3)]
)
def test_ci_gate(cutline, tmp_path, base, changed, status):
    """In place of recording a "program", which is a capture, a wrapper copies it."""
    wrapper = tmp_path / "cutline"
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = record ] && exec cp "$6" "$4"\nexec "{cutline.path}" "$@"\n'
    )
    wrapper.chmod(0o755)
    summary = tmp_path / "summary.md"
    path = f"{tmp_path}:{os.environ['PATH']}"
    env = {"PATH": path, "RUNS": "2", "RANGE": "timed", "GITHUB_STEP_SUMMARY": str(summary)}
    programs = (CAPTURES / f"streams-{form}.sqlite" for form in (base, changed))
    run(ROOT / "examples/ci-gate.sh", *programs, status=status, cwd=tmp_path, env=env)
    assert ("Slower" if status else "Faster") in summary.read_text()
