"""One small program for each Python framework. The first argument picks which."""

import multiprocessing
import os
import sys
import time


def add_ones(count):
    import torch

    values = torch.zeros(1 << 18).cuda()
    for _ in range(count):
        values += 1
    assert values.cpu()[0] == count


def use_torch():
    import torch

    with torch.cuda.nvtx.range("adding"):
        add_ones(20)
    matrix = torch.ones(256, 256).cuda()
    assert (matrix @ matrix).cpu()[0, 0] == 256


def use_torch_workers():
    """These end with _exit."""
    import torch  # noqa: F401

    workers = [
        multiprocessing.get_context("fork").Process(target=add_ones, args=(20,)) for _ in "ab"
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def use_torch_profiler():
    """Prints how many kernels each of two profiles saw, and whether their times make sense."""
    import torch

    add_ones(20)
    values = torch.zeros(1 << 18).cuda()
    for _ in range(2):
        with torch.profiler.profile() as profile:
            for _ in range(300):
                values += 1
            torch.cuda.synchronize()
        kernels = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
        kernels = [e for e in kernels if "elementwise" in e.name]
        print(len(kernels), all(0 < e.device_time < 5000 for e in kernels))
        add_ones(20)


def use_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    step = jax.jit(lambda values: values * 2 + 1)
    values = jax.device_put(numpy.zeros(1 << 18, "float32"))
    for _ in range(10):
        values = step(values)
    assert numpy.asarray(values)[0] == 1023


def use_cupy():
    import cupy
    import numpy

    values = cupy.asarray(numpy.zeros(1 << 18, "float32"))
    for _ in range(10):
        values += 1
    assert cupy.asnumpy(values)[0] == 10


def use_resnet():
    """Prints the median time of a ResNet-18 training step."""
    import torch
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(128, 3, 224, 224).pin_memory()
    labels = torch.randint(1000, (128,)).cuda()
    times = []
    for _ in range(70):
        start = time.perf_counter_ns()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels)
        loss.backward()
        optimizer.step()
        loss.item()
        times.append(time.perf_counter_ns() - start)
    print(f"step_ns={sorted(times[10:])[30]}")


if __name__ == "__main__":
    globals()[f"use_{sys.argv[1]}"]()
