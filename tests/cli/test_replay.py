"""cutline replay's options and output. The simulator has unit tests of its own."""

import pytest
from scenes import pipeline


@pytest.fixture
def trace(tmp_path):
    return pipeline().save(tmp_path / "run.json")


def test_fixes_may_be_listed_or_repeated(cutline, trace):
    listed = cutline.json("replay", trace, "--fix", "slow-link,pageable-copy")
    assert listed == cutline.json("replay", trace, "--fix", "pageable-copy", "--fix", "slow-link")
    assert listed["predicted_ns"] < listed["untraced_ns"] / 2
    assert listed["warnings"] == ["--fix slow-link found nothing to change."]


@pytest.mark.parametrize(
    ("options", "hint"),
    [(["--fix", "pageable"], "pageable-copy"), (["-o", "out.json"], "predicted.sqlite")],
)
def test_bad_usage_says_what_would_do(cutline, trace, tmp_path, options, hint):
    assert hint in cutline("replay", trace, *options, status=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [trace]


def test_a_prediction_that_is_withheld_is_not_written(cutline, tmp_path):
    """The last kernel starts 20 ms after it could have, for no reason that the trace shows."""
    scene = pipeline()
    scene.op("kernel", "late", scene.call("cudaLaunchKernel", 26_000, 5), 46_000, 1000)
    trace = scene.save(tmp_path / "run.json")
    assert not cutline.json("replay", trace)["trusted"]
    result = cutline("replay", trace, "-o", tmp_path / "predicted.sqlite", status=1)
    assert "no prediction to write" in result.stderr
    assert list(tmp_path.iterdir()) == [trace]
