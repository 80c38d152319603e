"""Check that a GPU trains the CPU's model, and time it against the CPU and against sorting in PyTorch.

Needs the `cuda` and `benchmark` extras. Exits with 1 if two models differ.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from benchmarks import samples

import distboost
from distboost import Placement, Settings
from distboost.kernels.cuda.device import require_gpu
from distboost.types.settings import usable_cores

REPEATS = 3


def train(data: str, settings: Settings, device: str) -> tuple[bytes, float]:
    """`model.json`, and the milliseconds of a round in the whole loop: filters, search, boosters and checkpoints."""
    with tempfile.TemporaryDirectory() as folder:
        run = distboost.train(data, settings, Placement(device=device), out=Path(folder, "run"))
        return Path(folder, "run", "model.json").read_bytes(), 1000 * run.metrics["train_seconds"] / settings.rounds


def compare(title: str, data: str, settings: Settings, repeats: int = 1) -> tuple[bool, float]:
    """Print one line of the table. Returns whether all models are equal, and the GPU's time."""
    runs = {device: [train(data, settings, device) for _ in range(repeats)] for device in ("cuda", "cpu")}
    equal = len({model for results in runs.values() for model, _ in results}) == 1
    times = {device: [ms for _, ms in results] for device, results in runs.items()}
    gpu, cpu = map(statistics.median, times.values())
    cells = [
        f"{device} {statistics.median(ms):.2f} ms ({min(ms):.2f} to {max(ms):.2f})" for device, ms in times.items()
    ]
    print(f"{title}: {'equal' if equal else 'DIFFERENT'} models; {'; '.join(cells)}; {cpu / gpu:.1f}x", flush=True)
    return equal, gpu


def write_oblong(path: Path, classes: int) -> str:
    """MNIST cut to 26 x 17, as odd against even, or with the first seven digits split in two by their ink."""
    part = distboost.load_mnist().train
    x, y = part.x[:20_000, 1:27, 6:23], part.y[:20_000]
    ink = x.sum((1, 2))
    np.savez(path, x_train=x, y_train=y % 2 if classes == 2 else y + 10 * ((y < 7) & (ink > np.median(ink))))
    return str(path)


def time_sorting(rounds: int = 20) -> float:
    """Milliseconds for PyTorch to find ten boosters' least errors by sorting each of 1,000 filters' responses.

    That is the search alone, with 30-bit weights: it neither names the stumps nor updates the weights.
    """
    part = distboost.load_mnist().train
    family = samples.stump_filters(part.x)
    matrix = torch.as_tensor(family.matrix(part.x)[:, : len(part)], device="cuda")
    signs = np.where(part.y == np.arange(10)[:, None], 1, -1)
    shares = np.random.default_rng(0).dirichlet(np.ones(len(part)), 10) * 2**30
    weights = torch.as_tensor((signs * shares).astype(np.int32), device="cuda")
    positives, negatives = weights.clamp(min=0).sum(1), -weights.clamp(max=0).sum(1)
    times = []
    for number in range(rounds + 1):
        corners = torch.as_tensor(family.nodes(family.draw(0, number, 1000))["corners"].T.copy(), device="cuda").long()
        torch.cuda.synchronize()
        start = time.perf_counter()
        a, b, c, d, e, f = (matrix[corner] for corner in corners)
        responses, order = (a - b + 2 * (d - c) + e - f).sort()
        can_cut = torch.nn.functional.pad(responses[:, :-1] < responses[:, 1:], (0, 1), value=1)
        leads = [(signed[order].cumsum(1, dtype=torch.int32) * can_cut).aminmax() for signed in weights]
        low, high = (torch.stack(ends) for ends in zip(*leads, strict=True))
        torch.minimum(negatives + low, positives - high).cpu()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def main() -> bool:
    print(f"{require_gpu()} against {usable_cores()} CPU cores. Times are per round: median (least to most).")
    equal, gpu = compare("MNIST, 500 rounds of 1,000 filters", "mnist", Settings(), REPEATS)
    checks = [equal]
    with tempfile.TemporaryDirectory() as folder:
        for classes in (2, 17):
            data = write_oblong(Path(folder, f"{classes}.npz"), classes)
            checks.append(compare(f"26 x 17 images in {classes} classes, 500 rounds", data, Settings())[0])
    many = Settings(rounds=100, filters=20_000)
    checks.append(compare("MNIST, 100 rounds of 20,000 filters", "mnist", many, REPEATS)[0])
    sorting = time_sorting()
    print(f"Sorting in PyTorch {torch.__version__}, 1,000 filters: {sorting:.2f} ms, {sorting / gpu:.1f}x a GPU round")
    return all(checks)


if __name__ == "__main__":
    sys.exit(not main())
