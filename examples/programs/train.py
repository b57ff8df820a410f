"""Trains a small image classifier. Each step uploads its batch and reads its loss."""

# mypy: disable-error-code="import, misc"

import time

import torch
from torch import nn
from variants import run_variants

STEPS = 40
BATCH = 128

torch.manual_seed(0)
batches = [(torch.rand(BATCH, 3, 128, 128), torch.randint(10, (BATCH,))) for _ in range(4)]
layers: list[nn.Module] = []
for inputs, outputs, stride in ((3, 32, 2), (32, 64, 1), (64, 128, 2), (128, 128, 1)):
    layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def upload(batch: tuple[torch.Tensor, ...], fixes: set[str]) -> list[torch.Tensor]:
    if "side-stream" not in fixes:
        return [tensor.to("cuda", non_blocking="pinned" in fixes) for tensor in batch]
    with torch.cuda.stream(uploads):
        tensors = [tensor.to("cuda", non_blocking=True) for tensor in batch]
    torch.cuda.current_stream().wait_stream(uploads)
    for tensor in tensors:
        tensor.record_stream(torch.cuda.current_stream())
    return tensors


def main_loop(fixes: set[str]) -> float:
    data = [(x.pin_memory(), y.pin_memory()) for x, y in batches] if "pinned" in fixes else batches
    losses = []
    for step in range(STEPS + 1):
        images, labels = upload(data[step % len(data)], fixes)
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach() if "no-item" in fixes and step else loss.item())
        if step == 0:  # The first step loads code, and is not timed.
            start = time.perf_counter()
    torch.cuda.synchronize()
    return time.perf_counter() - start


uploads = torch.cuda.Stream()
run_variants(main_loop, {"pinned", "no-item", "side-stream"})
