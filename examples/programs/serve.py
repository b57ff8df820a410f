"""Answers requests one at a time: decodes each on the CPU, then runs a deep, narrow model."""

# mypy: disable-error-code="import, misc"

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import nn
from variants import run_variants

REQUESTS = 80
WIDTH = 256

signal = np.random.default_rng(0).random(1 << 18, dtype=np.float32)
blocks = [(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU()) for _ in range(32)]
model = nn.Sequential(*(layer for block in blocks for layer in block)).cuda().eval()


def decode(request: int) -> torch.Tensor:
    ranked = np.sort(np.sin(signal * (request + 1)))
    return torch.from_numpy(ranked[::64].reshape(-1, WIDTH).copy())


@torch.no_grad()
def main_loop(fixes: set[str]) -> float:
    features = decode(0).cuda()
    model(features).argmax().item()  # The first request loads code, and is not timed.
    if "graph" in fixes:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            scores = model(features)
    answers = []
    with ThreadPoolExecutor(4) as pool:
        start = time.perf_counter()
        requests = range(REQUESTS)
        for decoded in pool.map(decode, requests) if "workers" in fixes else map(decode, requests):
            features.copy_(decoded)
            if "graph" in fixes:
                graph.replay()
            else:
                scores = model(features)
            best = scores.argmax()
            answers.append(best if "no-item" in fixes else best.item())
        torch.cuda.synchronize()
        return time.perf_counter() - start


run_variants(main_loop, {"workers", "graph", "no-item"})
