"""The place of the GPU worker. Until its kernels have run on a real card, `--device cuda` is refused."""

from typing import NoReturn

from distboost.vocabulary.errors import DistboostError


def require_room(*job: object) -> NoReturn:
    raise DistboostError("--device cuda: this version has no GPU kernels; use --device cpu")


GpuWorker = require_room
