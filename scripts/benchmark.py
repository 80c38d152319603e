"""distboost and its peers in turn, each in a fresh process. Prints the tables of docs/benchmarks.md.

Needs the `benchmark` extra and an idle machine.
"""

import argparse
import os
from pathlib import Path

from benchmarks import accuracy, samples, speed, tables

from distboost.types.settings import PRESETS, usable_cores

PARTS = ("images", "tables", "prediction", "startup", "race", "few", "presets")
TABLE_PARTS = ("table-loss", "table-race")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS + TABLE_PARTS)} (default: all)")
    add("--tables", type=Path, help="the folder of the tables in docs/tables.md, for the parts table-*")
    add("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="Fashion-MNIST's IDX files")
    add("--address", help="a Ray cluster on this machine, for one more row of `images`")
    add("--only", action="append", choices=speed.IMAGE_ROUNDS, help="just these rows of `images`")
    add("--plot", type=Path, help="where `race` draws error against time")
    add("--preset", action="append", choices=PRESETS, help="just these rows of `presets`")
    add("--seeds", type=int, default=3, help="runs for each row of `presets`")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, *TABLE_PARTS}:
        parser.error(f"no part is called {unknown.pop()}")
    if {"images", "presets"} & set(options.parts or PARTS) and not options.fashion.is_dir():
        parser.error(f"{options.fashion} is not a folder: install Debian's dataset-fashion-mnist, or give --fashion")
    if set(TABLE_PARTS) & set(options.parts) and not options.tables:
        parser.error("the parts table-* need --tables")
    os.environ[samples.FASHION_VARIABLE] = str(options.fashion)
    parts = {
        "images": lambda: speed.images(options.address, options.only),
        "tables": speed.tables,
        "prediction": speed.prediction,
        "startup": speed.startup,
        "race": lambda: accuracy.race(options.plot),
        "few": accuracy.few_images,
        "presets": lambda: accuracy.presets(options.preset or list(PRESETS), options.seeds, usable_cores()),
        "table-loss": lambda: tables.losses(options.tables),
        "table-race": lambda: tables.races(options.tables),
    }
    for part in options.parts or PARTS + TABLE_PARTS * bool(options.tables):
        parts[part]()


if __name__ == "__main__":
    main()
