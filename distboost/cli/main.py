"""The command line's grammar, and how its failures look. Imports nothing heavy, so that --help is instant."""

import argparse
import csv
import io
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from distboost import __version__
from distboost.cli.signals import run_interruptibly
from distboost.cli.streams import Expendable, standard_streams
from distboost.executors.exiting import exit_status
from distboost.types.errors import DistboostError
from distboost.types.settings import CHANNELS, DEVICES, PRESETS
from distboost.types.text import printable

DATA_HELP = "mnist (the default), a folder of IDX files or pictures, an .npz, a CSV or Parquet table, or a store"
BOXES_HELP = f"{DATA_HELP}; for a detector, photos with boxes as COCO JSON, Pascal VOC, YOLO or dlib's XML"
LABEL_HELP = "a table's label column: a name, first, last or a position from 1 (default: the model's own, or label)"
PRESET_HELP = "classic: exact stumps; fast (the default for a detector) and best: trees, far more accurate"
MODEL_HELP = "a model.json, or a run's folder"
THRESHOLD_HELP = (
    "predict CLASS just where its probability is at least P. Without CLASS: the second of a classifier's two classes, "
    "or all of a detector's, whose default was chosen in training"
)
FORMAT_HELP = "csv: a row for each object (the default); counts: one for each photo; coco: COCO's results, as JSON"


class Parser(argparse.ArgumentParser):
    """A parser whose errors take one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def _pair(separator: str, form: str) -> Callable[[str], tuple[int, int]]:
    def parse(text: str) -> tuple[int, int]:
        first, _, second = text.lower().partition(separator)
        if not (first.isdecimal() and second.isdecimal()):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {form}")
        return int(first), int(second)

    return parse


def _names(text: str) -> tuple[str, ...]:
    """Read names with commas between. As in CSV, one in double quotes may hold a comma."""
    return tuple(name.strip() for row in csv.reader(io.StringIO(text, None), skipinitialspace=True) for name in row)


def _threshold(text: str) -> tuple[str | None, float]:
    """Read P or CLASS=P."""
    name, equals, number = text.rpartition("=")
    with suppress(ValueError):
        if 0 <= float(number) <= 1:
            return name if equals else None, float(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not P or CLASS=P, with a probability P from 0 to 1")


def _reading_options(add: Any, labelled: bool = True) -> None:
    """Add the options of every command that reads data."""
    add("--label", metavar="COLUMN", help=LABEL_HELP)
    add("--drop", metavar="COLUMNS", type=_names, help="columns to leave out, such as an ID, with commas between")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table's first row names its columns")
    add("--skip-bad", action="store_true", default=None, help="leave out what cannot be read, and say so")
    if labelled:
        add("--class-names", metavar="NAMES", type=_names, help="names for numbered classes, in order: A,B,...")


def _data_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("data").add_argument
    add("--test", metavar="DATA", help="the test data, where DATA has none")
    add("--holdout", metavar="FRACTION", type=float, help="the share held out where there is no test data (0.2)")
    add("--group", metavar="COLUMN|PATTERN", help="a column, or a pattern in file names, whose groups are never split")
    add("--limit", metavar="N", type=int, help="take the first N training rows")
    add("--size", metavar="HxW", type=_pair("x", "HxW"), help="resize pictures, or read a table's columns as pixels")
    add("--seed", metavar="N", type=int, help="decides all that is random (0)")
    add("--holdout-seed", metavar="N", type=int, help="draws the holdout apart from all else (default: --seed)")
    add("--grey", action="store_true", default=None, help="drop the colour")
    add("--max-side", metavar="N", type=int, help="shrink picture files to so many pixels, without --size (64)")
    _reading_options(add)


def _train_options(train: argparse.ArgumentParser) -> None:
    add = train.add_argument
    add("data", metavar="DATA", nargs="?", help=BOXES_HELP)
    where = train.add_mutually_exclusive_group().add_argument
    where("--out", metavar="DIR", type=Path, help="the run's folder (default: a new one under runs/)")
    where("--resume", metavar="DIR", type=Path, help="carry on with this run; a larger --rounds extends it")
    add("--time-limit", metavar="SECONDS", type=float, help="end the training loop in time, with the rounds reached")
    _data_options(train)

    add = train.add_argument_group("model (defaults in brackets are those of the classic preset)").add_argument
    add("--preset", choices=PRESETS, help=PRESET_HELP)
    add("--rounds", metavar="N", type=int, help="boosting rounds (500)")
    add("--filters", metavar="N", type=int, help="filters for each round, or features for each level of a tree (1000)")
    add("--cell-size", metavar="MIN:MAX", type=_pair(":", "MIN:MAX"), help="the sides of a filter's cells (2:10)")
    add("--one-sided", action="store_true", default=None, help="never use a stump reversed")
    add("--learning-rate", metavar="RATE", type=float, help="the share of each stump or tree that is kept (1)")
    add("--mirror", action="store_true", default=None, help="add mirrored images: not for digits or signs")
    add("--class-weight", choices=["balanced"], help="give every class the same total weight, however rare")
    add("--validation", metavar="FRACTION", type=float, help="keep this share of the training rows to stop early on")
    add("--patience", metavar="N", type=int, help="stop after N rounds with no gain on the validation rows (200)")

    add = train.add_argument_group("trees").add_argument
    add("--depth", metavar="N", type=int, help="levels of each tree; 0 trains stumps")
    add("--channels", choices=CHANNELS, help="what the filters run over")
    add("--kinds", metavar="KINDS", type=_names, help="some of vertical,horizontal,box,vertical3,horizontal3,diagonal")
    add("--sample", metavar="N", type=int, help="rows on which splits are chosen")
    add("--batch", metavar="N", type=int, help="trees that are split by the same gradients")
    add("--augment", metavar="N", type=int, help="shifted and warped copies of each image; 0 for none")

    placement = train.add_argument_group("where to train (the model is the same everywhere)")
    add = placement.add_argument
    add("--workers", metavar="N", type=int, help="shards (default: one here, or one for each node of a cluster)")
    add("--threads", metavar="N", type=int, help="threads in each shard (default: every core)")
    add("--device", choices=DEVICES, default="cpu", help="cuda searches on a GPU")
    where = placement.add_mutually_exclusive_group().add_argument
    where("--address", help="a Ray cluster (default: RAY_ADDRESS, or the one that `ray start` began, or none)")
    where("--local", action="store_true", help="use threads even if there is a cluster")


def build_parser() -> Parser:
    """Define the commands and their options."""
    purpose = "Fast, exact AdaBoost: classify images and tables, or find objects in photos."
    parser = Parser(prog="distboost", description=purpose)
    parser.add_argument("--version", action="version", version=f"distboost {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, takes_model: bool = False) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        if takes_model:
            subparser.add_argument("model", metavar="MODEL", type=Path, help=MODEL_HELP)
        return subparser

    def invert(add: Any) -> None:
        add("--invert", action="store_true", default=None, help="swap black and white, as for a digit drawn on white")

    _train_options(command("train", "train a classifier or, on photos with boxes, a detector"))

    add = command("evaluate", "score a model on DATA's test part", takes_model=True).add_argument
    add("data", metavar="DATA", nargs="?", default="mnist", help=BOXES_HELP)
    add("--json", action="store_true", help="print the metrics as JSON")
    invert(add)
    _reading_options(add)

    predict = command("predict", "write labels and probabilities, or a detector's boxes, as CSV", takes_model=True)
    add = predict.add_argument
    add("inputs", metavar="INPUT", nargs="+", help="pictures, folders, arrays or tables")
    add("--out", metavar="FILE", type=Path, help="default: standard output")
    add("--threshold", metavar="[CLASS=]P", type=_threshold, help=THRESHOLD_HELP)
    add("--probabilities", action="store_true", default=None, help="add a column for every class's probability")
    invert(add)
    _reading_options(add, labelled=False)
    add = predict.add_argument_group("for a detector").add_argument
    add("--draw", metavar="DIR", type=Path, help="write copies of the photos here, with their objects marked")
    add("--format", choices=("csv", "counts", "coco"), help=FORMAT_HELP)

    add = command("explain", "draw the regions that voted for and against the winner", takes_model=True).add_argument
    add("image", metavar="IMAGE", help="a picture, or an array of one image")
    add("--out", metavar="PNG", type=Path, required=True)
    invert(add)

    add = command("export", "write a model for use without distboost", takes_model=True).add_argument
    add("--onnx", metavar="FILE", type=Path, required=True)
    add("--probabilities", action="store_true", help="give every class's probability as a third output")

    command("report", "write a run's report.html again").add_argument("run", metavar="RUN", type=Path)

    prepare = command("prepare", "write images and their labels into a zarr store")
    prepare.add_argument("inputs", metavar="DATA", nargs="+", help=DATA_HELP)
    prepare.add_argument("store", metavar="STORE", help="a folder, or a URL such as s3://bucket/name")
    _data_options(prepare)

    add = command("experiments", "run the five experiments with axis stumps").add_argument
    add("--out", metavar="DIR", type=Path, help="default: a new folder under runs/")
    add("--rounds", metavar="N", type=int, default=40, help="(40)")
    add("--seed", metavar="N", type=int, default=0, help="(0)")
    add("--digit", type=int, choices=range(10), default=2, metavar="DIGIT", help="the digit that set 5 looks for (2)")
    return parser


@standard_streams()
def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status. A failure is one line on standard error."""
    options = build_parser().parse_args(arguments)

    def command() -> None:
        getattr(import_module("distboost.cli.commands"), options.command)(options)

    try:
        return exit_status(run_interruptibly(command))
    except BrokenPipeError:  # as under `predict | head`, whose reader has all that it wants
        return 1
    except DistboostError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError as error:
        message = f"out of memory: {error}"
    Expendable(sys.stderr).write(f"distboost: error: {printable(message)}\n")
    return exit_status(1)
