"""The command line that the Python programs share."""

import os
import sys
from collections.abc import Callable


def run_variants(main_loop: Callable[[set[str]], float], known: set[str]) -> None:
    """Runs main_loop, which returns seconds, with each argument's comma-separated fixes."""
    for variant in sys.argv[1:] or ["none"]:
        fixes = set(variant.split(",")) - {"none"}
        if fixes - known:
            sys.exit(f"unknown fix in {variant}; choose from: none, {', '.join(sorted(known))}")
        for _ in range(int(os.environ.get("REPEATS", "1"))):
            print(f"{variant} {main_loop(fixes) * 1e3:.2f} ms", flush=True)
