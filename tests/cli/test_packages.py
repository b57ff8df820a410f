"""Each way of getting cutline gives one that works away from the checkout."""

import json
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, run
from scenes import pipeline

CACHE = (BUILD / "CMakeCache.txt").read_text()
HAS_COLLECTOR = any((BUILD / "lib/cutline").glob("*.so"))

pytestmark = pytest.mark.skipif(
    "CUTLINE_SANITIZE:STRING=\n" not in CACHE, reason="a build with sanitizers is not packaged"
)


def check_installation(prefix, folder, records=HAS_COLLECTOR):
    """Runs the main jobs with nothing but the prefix."""
    away = {"cwd": folder, "env": {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder)}}
    pipeline().save(folder / "run.json")
    run("cutline", "import", "run.json", "-o", "run.sqlite", **away)
    report = json.loads(run("cutline", "report", "run.sqlite", "--json", **away))
    assert report["findings"][0]["cause"] == "pageable-copy"
    run("cutline", "plot", "run.sqlite", "-o", "run.svg", **away)
    assert "</svg>" in (folder / "run.svg").read_text()
    for file in (
        "man/man1/cutline.1",
        "man/man1/cutline-report.1",
        "bash-completion/completions/cutline",
        "doc/cutline/LICENSE",
    ):
        assert (prefix / "share" / file).stat().st_size > 0
    if records:
        show = "sh", "-c", 'realpath "$CUDA_INJECTION64_PATH"'
        result = subprocess.run(["cutline", "record", "--", *show], capture_output=True, **away)
        assert result.stdout.decode().startswith(f"{prefix}/lib/cutline/"), result.stderr


def package(generator, folder):
    run("cpack", "-G", generator, "-B", folder / "packages", cwd=BUILD)
    [path] = (folder / "packages").glob("cutline*")
    return path


def test_installed_tree_can_be_moved(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    check_installation(moved, tmp_path)


def test_tarball_needs_only_the_c_library(tmp_path):
    run("tar", "-xzf", package("TGZ", tmp_path), "-C", tmp_path)
    [prefix] = tmp_path.glob("cutline-*")
    check_installation(prefix, tmp_path)
    lines = run("ldd", prefix / "bin/cutline").splitlines()
    from_system = {line.split()[0] for line in lines if "=>" in line and str(prefix) not in line}
    assert from_system <= {"libc.so.6", "libm.so.6"}


def test_deb_names_its_libraries_but_no_cuda(tmp_path):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("this system does not make Debian packages")
    deb = package("DEB", tmp_path)
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert "libsqlite3-0" in depends and "libyajl2" in depends
    assert "cuda" not in depends and "nvidia" not in depends
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    check_installation(tmp_path / "root/usr", tmp_path)


def test_build_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source, build = tmp_path / "source", tmp_path / "build"
    run("git", "clone", "--depth", "1", ROOT.as_uri(), source)
    options = "-DBUILD_TESTING=OFF", "-DCUTLINE_CUDA=OFF", "-DCMAKE_BUILD_TYPE=None"
    run(source / "scripts/build.sh", build, *options)
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    shutil.rmtree(source)
    shutil.rmtree(build)
    check_installation(tmp_path / "prefix", tmp_path, records=False)
