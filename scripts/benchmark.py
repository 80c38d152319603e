"""distboost and its peers in turn, each in a fresh process. Prints the tables of docs/benchmarks.md.

Needs the `benchmark` extra and an idle machine.
"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path
from types import ModuleType

from benchmarks import accuracy, prediction, samples, speed

PARTS = ("images", "memory", "tables", "trees", "race", "prediction", "startup")
TABLE_PARTS = ("table-loss", "table-race")


def _tables() -> ModuleType:
    """Import those parts only when asked for, as their libraries would count in every process's memory."""
    return importlib.import_module("benchmarks.tables")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS + TABLE_PARTS)} (default: all)")
    add("--tables", type=Path, help="the folder of the tables in docs/tables.md, for the parts table-*")
    add("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="Fashion-MNIST's IDX files")
    add("--address", help="a Ray cluster on this machine, for one more row of `images`")
    add("--only", action="append", choices=speed.IMAGE_ROUNDS | speed.TABLE_ROUNDS, help="just these rows")
    add("--plot", type=Path, help="where `race` draws error against time")
    add("--models", type=Path, help="a folder that keeps the models of `prediction` between runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, *TABLE_PARTS}:
        parser.error(f"no part is called {unknown.pop()}")
    if "images" in (options.parts or PARTS) and not options.fashion.is_dir():
        parser.error(f"{options.fashion} is not a folder: install Debian's dataset-fashion-mnist, or give --fashion")
    if set(TABLE_PARTS) & set(options.parts) and not options.tables:
        parser.error("the parts table-* need --tables")
    os.environ[samples.FASHION_VARIABLE] = str(options.fashion)
    scratch = tempfile.TemporaryDirectory()
    models = options.models or Path(scratch.name)
    models.mkdir(parents=True, exist_ok=True)
    parts = {
        "images": lambda: speed.images(options.address, options.only),
        "memory": speed.memory,
        "tables": lambda: speed.tables(options.only),
        "trees": speed.trees,
        "race": lambda: accuracy.race(options.plot),
        "prediction": lambda: prediction.prediction(models),
        "startup": speed.startup,
        "table-loss": lambda: _tables().losses(options.tables),
        "table-race": lambda: _tables().races(options.tables),
    }
    with scratch:
        for part in options.parts or PARTS + TABLE_PARTS * bool(options.tables):
            parts[part]()


if __name__ == "__main__":
    main()
