"""DATA, and the options that say how to read it."""

from dataclasses import dataclass
from os import PathLike

from distboost.data.cells import listed, tidy
from distboost.types.dataset import MAX_SIDE
from distboost.types.errors import DistboostError


@dataclass(frozen=True)
class Source:
    """DATA, and the options that say how to read it. docs/data.md describes each as the flag of the same name."""

    data: str = "mnist"
    test: str | None = None
    holdout: float | None = None
    limit: int | None = None
    size: tuple[int, int] | None = None
    label: str | None = None
    drop: tuple[str, ...] = ()
    seed: int | None = None
    """Draws the holdout. None reads as 0."""
    header: bool | None = None
    group: str | None = None
    class_names: tuple[str, ...] = ()
    skip_bad: bool = False
    grey: bool = False
    max_side: int = 64
    """The longest side that distboost chooses for picture files, where there is no `size`."""

    def __post_init__(self) -> None:
        def keep(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        for name in ("data", "test", "label", "group"):  # paths may come as such, and positions as numbers
            if (value := getattr(self, name)) is not None:
                keep(name, str(value))
        for name in ("drop", "class_names"):  # JSON gives lists
            names = getattr(self, name)
            keep(name, tuple(tidy(str(one)) for one in ([names] if isinstance(names, str) else names)))
        if self.size is not None:
            keep("size", tuple(self.size))
        if self.holdout is not None and not 0 <= self.holdout < 1:
            raise DistboostError(f"--holdout must be at least 0 and less than 1, not {self.holdout}")
        if self.limit is not None and self.limit < 1:
            raise DistboostError(f"--limit must be at least 1, not {self.limit}")
        if self.size is not None and not (len(self.size) == 2 and 1 <= min(self.size) <= max(self.size) <= MAX_SIDE):
            raise DistboostError(f"--size must be a height and a width from 1 to {MAX_SIDE}, not {self.size}")
        if not 1 <= self.max_side <= MAX_SIDE:
            raise DistboostError(f"--max-side must be from 1 to {MAX_SIDE}, not {self.max_side}")
        if len(set(self.class_names) - {""}) < len(self.class_names):
            raise DistboostError(f"--class-names must all differ and not be empty: {listed(self.class_names)}")


SourceOrPath = Source | str | PathLike[str]


def as_source(data: SourceOrPath) -> Source:
    """Give a path the default options."""
    if not isinstance(data, Source | str | PathLike):
        raise DistboostError(f"the data must be a path or a Source, not of the type {type(data).__name__}")
    return data if isinstance(data, Source) else Source(str(data))
