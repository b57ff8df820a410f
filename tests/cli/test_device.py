"""calibrate and replay --gpu, as far as they go with no GPU."""

import os
import subprocess

import pytest

NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
REASONS = ("no usable GPU", "built without the CUDA Toolkit")


@pytest.fixture
def trace(traces):
    return traces / "h100" / "syncloop-faulty.sqlite.gz"


def test_cutline_links_no_nvidia_library(cutline):
    libraries = subprocess.run(["ldd", cutline.path], capture_output=True, text=True, check=True)
    assert "libc." in libraries.stdout
    assert not any(name in libraries.stdout for name in ("libcu", "libnv"))


def test_calibrate_says_why_not_and_saves_nothing(cutline, tmp_path):
    result = cutline("calibrate", status=1, env={**NO_GPU, "CUTLINE_PROFILE_DIR": str(tmp_path)})
    assert any(reason in result.stderr for reason in REASONS)
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_replay_says_why_not_and_writes_nothing(cutline, trace, tmp_path):
    result = cutline("replay", trace, "--gpu", "-o", tmp_path / "out.sqlite", status=1, env=NO_GPU)
    assert str(trace) in result.stderr
    assert any(reason in result.stderr for reason in REASONS)
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_a_run_past_the_limit_is_refused_before_it_starts(cutline, trace):
    result = cutline("replay", trace, "--gpu", "--scale-kernels", "100000", status=1)
    assert "and the limit is 60" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gpu --link-gbps 10", "--link-gbps cannot set their rate"),
        ("--time-limit 5s", "--time-limit needs --gpu"),
        ("--gpu --time-limit soon", "--time-limit"),
    ],
)
def test_bad_usage(cutline, options, message):
    assert message in cutline("replay", "absent.sqlite", *options.split(), status=2).stderr
