#!/usr/bin/env python3
"""Usage: transcript.py BIN PAGE [--write]

Runs the commands in the `console` blocks of a Markdown page, with BIN first on the PATH, and prints
the page with the output that they really give; or rewrites it. They run in a scratch folder that
holds examples/.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.MULTILINE | re.DOTALL)


def run_block(block: str, folder: str) -> str:
    transcript = ""
    for line in block.splitlines():
        if line.startswith("$ "):
            command = ["bash", "-o", "pipefail", "-c", line[2:]]
            output = subprocess.check_output(command, cwd=folder, encoding="utf-8")
            transcript += f"{line}\n{output}"
    return transcript


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    page = Path(sys.argv[2])
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").symlink_to(Path(__file__).resolve().parents[1] / "examples")
        text = BLOCK.sub(lambda block: run_block(block[0], folder), page.read_text("utf-8"))
    if "--write" in sys.argv[3:]:
        page.write_text(text, "utf-8")
    else:
        sys.stdout.write(text)


if __name__ == "__main__":
    main()
