"""Traces of any shape for the tests of pictures, and a browser to look at them with."""

import json
import random
import shutil
import subprocess

import pytest

MIB = 1 << 20
PID = 4000

HOSTILE_NAMES = [
    "it's \"quoted\" '; system 'touch pwned'; '",
    "`touch pwned` $(touch pwned) @title_text",
    "</text></svg><script>document.title='pwned'</script>",
    "<img src=x onerror=\"document.title='pwned'\">",
    "=1+1 100%s%n {a_b^c} # ends in \\",
    "two\nlines\nsystem 'touch pwned'",
    "\x1b[31mred\x1b]0;pwned\x07 \u202eflip",
    "&#x0; &amp; a[b[0]]> \uffff 漢字",
]


class Scene:
    """A PyTorch trace, built event by event. Times are microseconds."""

    def __init__(self):
        self.events = []

    def slice(self, category, name, pid, tid, start, length, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        self.events.append({**event, "ts": round(start, 3), "dur": round(length, 3), "args": args})

    def range(self, name, start, length, thread=0):
        self.slice("user_annotation", name, PID, PID + thread, start, length)

    def call(self, name, start, length, thread=0):
        """Returns the call's correlation id."""
        key = len(self.events) + 1
        self.slice("cuda_runtime", name, PID, PID + thread, start, length, correlation=key)
        return key

    def op(self, category, name, key, start, length, gpu=0, stream=7, **args):
        place = {"device": gpu, "context": gpu + 1, "stream": stream, "correlation": key}
        self.slice(category, name, gpu, stream, start, length, **place, **args)

    def kernel(self, name, start, length, thread=0, **place):
        key = self.call("cudaLaunchKernel", start - 3, 2, thread)
        self.op("kernel", name, key, start, length, **place)

    def upload(self, size, start, length, thread=0, **place):
        key = self.call("cudaMemcpyAsync", start - 3, 2, thread)
        name = "Memcpy HtoD (Pinned -> Device)"
        self.op("gpu_memcpy", name, key, start, length, bytes=size, **place)

    def save(self, path):
        path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": self.events}))
        return path


def pipeline(kernel="scale", label="step", streams=8):
    """Pageable uploads that hold the host, so that kernels never overlap them: one finding."""
    scene = Scene()
    for stream in range(streams):
        start = 1000 + 3000 * stream
        scene.range(label, start - 5, 2990)
        key = scene.call("cudaMemcpyAsync", start, 2900)
        name = "Memcpy HtoD (Pageable -> Device)"
        scene.op("gpu_memcpy", name, key, start + 10, 2900, stream=20 + stream, bytes=16 * MIB)
        scene.kernel(kernel, start + 2915, 300, stream=20 + stream)
    scene.call("cudaDeviceSynchronize", 1000 + 3000 * streams, 220)
    return scene


def hostile():
    """Each name is a range and a kernel, wide enough to be written out."""
    scene = Scene()
    for index, name in enumerate(HOSTILE_NAMES):
        start = 100 + 10000 * (index % 2)
        scene.range(name, 50 + 2500 * index, 2400)
        scene.kernel(name, start + 5 * index, 9900, stream=20 + index)
    return scene


def crowd(gpus=1, streams=1, threads=1, rounds=1, seed=1):
    """Bursts of uploads and kernels at random times, which merge as badly as anything can."""
    rng = random.Random(seed)
    scene = Scene()
    for index in range(gpus * streams):
        place = {"gpu": index % gpus, "stream": 20 + index, "thread": index % threads}
        now = 10 + rng.uniform(0, 20000 / rounds)
        for _ in range(rounds):
            size = MIB << rng.randrange(5)
            scene.upload(size, now, size / 20000, **place)
            now += size / 20000 + 5
            length = rng.uniform(20, 600)
            scene.kernel("filter", now, length, **place)
            now += length + rng.uniform(5, 900)
    return scene


def browse(page, folder):
    """The page's DOM once headless Chromium has loaded it, with no way out to a network."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    command = [
        browser,
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder / 'browser'}",
        "--dump-dom",
        page.as_uri(),
    ]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout
