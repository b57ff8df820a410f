"""What the workloads do on any machine: help, usage errors, and saying that there is no GPU."""

import os
import subprocess

import pytest
from conftest import BUILD

WORKLOADS = ["pipeline", "streams", "texture", "exchange", "share"]

pytestmark = pytest.mark.skipif(
    not (BUILD / "bin" / "cutline-faults").exists(), reason="built without the CUDA Toolkit"
)


def run(name, *args):
    command = [BUILD / "bin" / f"cutline-{name}", *args]
    no_gpus = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, capture_output=True, text=True, check=False, env=no_gpus)


@pytest.mark.parametrize("name", [*WORKLOADS, "faults"])
def test_help_names_both_forms(name):
    result = run(name, "--help")
    assert result.returncode == 0
    assert "[--faulty|--tuned]" in result.stdout


@pytest.mark.parametrize("command", [*WORKLOADS, "faults early-sync"])
def test_no_gpu_is_a_skip(command):
    result = run(*command.split(), "--faulty")
    assert (result.returncode, result.stdout) == (77, "")
    assert "no usable GPU" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pipeline --mib 0", "--mib takes a number from 1 to 4096, not '0'"),
        ("pipeline --repeat 2x", "--repeat takes a number"),
        ("streams --order backwards", "--order does not take 'backwards'"),
        ("texture extra", "unexpected argument 'extra'"),
        ("faults", "name a CAUSE"),
        ("faults slow-link", "there is no program for 'slow-link'"),
    ],
)
def test_bad_usage(command, message):
    result = run(*command.split())
    assert result.returncode == 2
    assert message in result.stderr
