"""Fixtures for the tests that drive the real binary."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CUTLINE_BUILD", ROOT / "build"))


def run(*command, status=0, **options):
    """Runs any other program, checks its exit status, and returns its output."""
    result = subprocess.run(command, check=False, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


class Cutline:
    path = BUILD / "bin" / "cutline"

    def __call__(self, *args, status=0, **options):
        """Runs cutline and checks its exit status."""
        command = [self.path, *map(str, args)]
        options = {"capture_output": True, "text": True, "timeout": 300, **options}
        result = subprocess.run(command, check=False, **options)
        assert result.returncode == status, result.stderr
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)


@pytest.fixture(scope="session")
def cutline():
    return Cutline()


@pytest.fixture(scope="session")
def traces():
    """The folder of reference traces, which holds h100/ and public/."""
    folder = os.environ.get("CUTLINE_TEST_TRACES")
    if not folder:
        pytest.skip("CUTLINE_TEST_TRACES does not name a folder of reference traces")
    return Path(folder)
