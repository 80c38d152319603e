"""What decides a model (`Settings`), and what decides only where it is trained (`Placement`)."""

from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any

from distboost.types.errors import DistboostError

CHANNELS = ("auto", "pixels", "gradients", "normalised", "rich", "learned")
"""The sets of channels that trees' filters can run over."""
DEVICES = ("cpu", "cuda")

LIMITS = {
    "rounds": (1, 1_000_000),
    "filters": (1, 1_000_000),
    "seed": (0, 2**32 - 1),
    "depth": (0, 8),
    "sample": (32, 1_000_000),
    "augment": (0, 100),
    "batch": (1, 128),
    "patience": (1, 1_000_000),
    "workers": (1, 4096),
    "threads": (1, 1024),
}
LARGEST_CELL = 512
LARGEST_TREE_CELL = 8
"""Up to this side the response of every kind of filter fits int16."""
MOST_TREES = 100_000
"""Their scores then stay within int32."""
TREE_OPTIONS = ("channels", "kinds", "sample", "batch", "augment")


def flag(name: str) -> str:
    """Spell a setting as the command line does."""
    return "--" + name.replace("_", "-")


def _check_counts(options: Any) -> None:
    """Refuse whole-number options outside their LIMITS."""
    for name, (least, most) in LIMITS.items():
        value = getattr(options, name, None)
        if value is not None:
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise DistboostError(f"{flag(name)} must be a whole number from {least} to {most:,}, not {value!r}")
            object.__setattr__(options, name, int(value))


@dataclass(frozen=True)
class Settings:
    """All that decides a model. The defaults are the `classic` preset, and docs/training.md describes each option.

    A setting that is None gets the value that suits the data, which for trees also depends on the `preset`.
    """

    rounds: int = 500
    filters: int | None = 1000
    cell_size: tuple[int, int] | None = None
    seed: int = 0
    one_sided: bool = False
    depth: int | None = 0
    """0 gives each class a booster of exact stumps; anything else gives one booster of trees for all classes."""
    channels: str = "pixels"
    kinds: tuple[str, ...] = ("vertical", "horizontal")
    sample: int | None = 4000
    learning_rate: float | None = None
    augment: int | None = None
    validation: float = 0.0
    patience: int | None = None
    batch: int | None = None
    mirror: bool = False
    class_weight: str | None = None
    preset: str = "classic"

    def __post_init__(self) -> None:
        from distboost.types.filters import KINDS  # NumPy: --help does without

        _check_counts(self)
        if self.cell_size is not None:
            cells = tuple(self.cell_size) if isinstance(self.cell_size, tuple | list) else ()
            largest, kind = (LARGEST_TREE_CELL, "trees") if self.trees else (LARGEST_CELL, "stumps")
            if (
                len(cells) != 2
                or not all(isinstance(c, Integral) for c in cells)
                or not 1 <= cells[0] <= cells[1] <= largest
            ):
                raise DistboostError(f"--cell-size must be MIN:MAX with 1 <= MIN <= MAX <= {largest} for {kind}")
            object.__setattr__(self, "cell_size", (int(cells[0]), int(cells[1])))
        for name, known in ("channels", CHANNELS), ("preset", tuple(PRESETS)), ("class_weight", (None, "balanced")):
            if getattr(self, name) not in known:
                raise DistboostError(
                    f"{flag(name)} must be one of {', '.join(filter(None, known))}, not {getattr(self, name)!r}"
                )
        if not self.kinds or not set(self.kinds) <= set(KINDS):
            raise DistboostError(f"--kinds must be some of {','.join(KINDS)}")
        if self.learning_rate is not None:
            if not isinstance(self.learning_rate, Real) or not 0 < self.learning_rate <= 1:
                raise DistboostError(f"--learning-rate must be above 0 and at most 1, not {self.learning_rate!r}")
            object.__setattr__(self, "learning_rate", float(self.learning_rate))
        if not isinstance(self.validation, Real) or not 0 <= self.validation < 1:
            raise DistboostError(f"--validation must be a fraction from 0 to below 1, not {self.validation!r}")
        object.__setattr__(self, "kinds", tuple(kind for kind in KINDS if kind in self.kinds))
        object.__setattr__(self, "mirror", bool(self.mirror))
        if self.preset == "classic" and None in (self.depth, self.filters, self.sample):
            raise DistboostError("only --preset fast and best leave --depth, --filters and --sample to the data")
        if self.preset != "classic" and not self.trees:
            raise DistboostError(
                f"--depth 0 trains stumps, but --preset {self.preset} is of trees; use --preset classic"
            )
        if self.trees and self.rounds > MOST_TREES:
            raise DistboostError(f"--rounds must be at most {MOST_TREES:,} for trees")
        if self.trees and self.one_sided:
            raise DistboostError("--one-sided is a rule for stumps; it does not apply to trees (--depth above 0)")
        for name in () if self.trees else TREE_OPTIONS:
            if getattr(self, name) not in (getattr(Settings, name), 0):
                raise DistboostError(f"{flag(name)} applies to trees: add --preset fast, or a --depth above 0")

    @property
    def trees(self) -> bool:
        """Whether the weak classifiers are trees, and not stumps."""
        return self.depth != 0


_FROM_DATA: dict[str, Any] = {"filters": None, "depth": None, "sample": None, "channels": "auto"}
_FAST = _FROM_DATA | {"rounds": 8000, "kinds": ("vertical", "horizontal", "box")}
_BEST = _FAST | {"rounds": 30_000}
IMAGE_SAMPLES = {"classic": 4000, "fast": 4000, "best": 8000}
"""The `sample` of each preset on images, and on a detector's windows."""
PRESETS: dict[str, dict[str, Any]] = {"classic": {}, "fast": _FAST, "best": _BEST}


def preset(name: str = "classic", **options: Any) -> Settings:
    """Give a preset's settings, with those of `options` that are not None in place of its own."""
    given = {key: value for key, value in options.items() if value is not None}
    given["preset"] = name
    return Settings(**PRESETS.get(name, {}) | given)


@dataclass(frozen=True)
class Placement:
    """Where to train. Nothing here leaves a trace in the model."""

    workers: int | None = None
    """Shards. By default one on this machine, or one for each node of a cluster."""
    threads: int | None = None
    """Threads in each shard. By default the shards share every core."""
    address: str | None = None
    """A Ray cluster, or "auto" for the one that `ray start` began here."""
    discover: bool = False
    """With no address: use the cluster that RAY_ADDRESS or `ray start` names, if there is one."""
    device: str = "cpu"

    def __post_init__(self) -> None:
        _check_counts(self)
        if self.device not in DEVICES:
            raise DistboostError(f"--device must be one of {', '.join(DEVICES)}, not {self.device!r}")

    def local_threads(self) -> int:
        """Count the threads for work in the driver's own process."""
        return min((self.workers or 1) * self.threads, usable_cores()) if self.threads else usable_cores()


@cache
def usable_cores() -> int:
    """Count the cores that this process may use, within its affinity mask and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())
