"""The points in the plane of sets 1 to 4. Each generator returns x, float64 (n, 2), and y, which is +1 or -1."""

from collections.abc import Sequence

import numpy as np

Points = tuple[np.ndarray, np.ndarray]
Span = tuple[float, float]
Seed = int | Sequence[int] | np.random.Generator | None

POINTS = 2000


def make_square(n: int = POINTS, seed: Seed = 0, *, side: Span = (0.3, 0.7)) -> Points:
    """Set 1: uniform on the unit square; +1 where both coordinates lie in `side`."""
    return make_bars(n, seed, side=side, bars=())


def make_bars(
    n: int = POINTS, seed: Seed = 0, *, side: Span = (0.3, 0.7), bars: Sequence[Span] = ((0.15, 0.25), (0.75, 0.85))
) -> Points:
    """Set 2: as set 1, and also +1 where either coordinate lies in one of the `bars`."""
    x = np.random.default_rng(seed).random((n, 2))
    return x, np.where(_within(x, [side]).all(1) | _within(x, bars).any(1), 1, -1)


def make_disc(n: int = POINTS, seed: Seed = 0, *, sigma: float = 2.0, radius: float = 2.0) -> Points:
    """Set 3: Gaussian about the origin; +1 where the distance from it is below `radius`."""
    return make_rings(n, seed, sigma=sigma, radius=radius, rings=())


def make_rings(
    n: int = POINTS, seed: Seed = 0, *, sigma: float = 2.0, radius: float = 2.0, rings: Sequence[Span] = ((2.5, 3.0),)
) -> Points:
    """Set 4: as set 3, and also +1 where the distance lies in one of the `rings`."""
    x = np.random.default_rng(seed).normal(0, sigma, (n, 2))
    distance = with_distance(x)[:, -1]
    return x, np.where((distance < radius) | _within(distance, rings), 1, -1)


def with_distance(x: np.ndarray) -> np.ndarray:
    """Add the distance from the origin as one more column, with which stumps can fit set 4."""
    return np.column_stack([x, np.linalg.norm(x, axis=1)])


def _within(values: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
    """Mask the values that lie in any of the closed intervals `spans`."""
    inside = np.zeros(values.shape, bool)
    for low, high in spans:
        inside |= (low <= values) & (values <= high)
    return inside
