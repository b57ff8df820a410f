"""Relaxes a heat equation, testing convergence at each sweep and keeping some snapshots."""

# mypy: disable-error-code="import, misc"

import time

import cupy as cp
import cupyx
import numpy as np
from variants import run_variants

SIZE = 2048
SWEEPS = 600


def sweep(old: cp.ndarray, new: cp.ndarray) -> None:
    new[1:-1, 1:-1] = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:])


def main_loop(fixes: set[str]) -> float:
    old = cp.zeros((SIZE, SIZE))
    old[0] = 100
    new = old.copy()
    snapshot = (cupyx.empty_pinned if "pinned" in fixes else np.empty)(old.shape)
    for step in range(SWEEPS + 1):
        sweep(old, new)
        change = cp.abs(new - old).max()
        if ("rare-check" not in fixes or step % 25 == 0) and float(change) < 1e-9:
            break
        if step % 25 == 0:
            new.get(out=snapshot)
        old, new = new, old
        if step == 0:  # The first sweep compiles kernels, and is not timed.
            start = time.perf_counter()
    cp.cuda.Device().synchronize()
    return time.perf_counter() - start


run_variants(main_loop, {"pinned", "rare-check"})
