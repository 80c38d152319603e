"""Writing and reading `model.json`, which docs/formats.md describes."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, convert

from distboost.features.haar import HaarFeatures
from distboost.model.forest import Forest
from distboost.model.model import Model
from distboost.model.stumps import Booster, Stump, StumpModel, boosted_classes
from distboost.types.dataset import MAX_CLASSES, MAX_COLUMNS, MAX_SIDE, ImageSchema, Label, Schema, TableSchema
from distboost.types.errors import DistboostError
from distboost.types.files import write_text
from distboost.types.filters import FILTER, KINDS, LAYOUTS, STUMP_KINDS, Filter
from distboost.types.settings import CHANNELS, LARGEST_TREE_CELL, LIMITS

FORMAT = 1

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Int16 = Annotated[int, Meta(ge=-(2**15), lt=2**15)]
Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
Round = Annotated[int, Meta(ge=0, le=LIMITS["rounds"][1])]


class StumpEntry(Struct):
    """A stump in the file."""

    threshold: Finite
    weight: Finite
    filter: Filter | None = None
    column: int = -1
    round: Round | None = None
    error: Finite = 0.5
    alpha: Finite | None = None


class BoosterEntry(Struct):
    """A booster in the file."""

    label: Label
    stumps: list[StumpEntry]


class TreeEntry(Struct):
    """A tree in the file."""

    filters: list[tuple[Int16, Int16, Int16, Int16, Int16, Int16]]
    thresholds: list[Int16]
    leaves: list[list[Int16]]


class Document(Struct):
    """The keys of `model.json`, whose types and ranges msgspec checks."""

    classes: Annotated[tuple[Label, ...], Meta(min_length=2, max_length=MAX_CLASSES)]
    boosters: list[BoosterEntry]
    image_shape: tuple[Side, Side] | None = None
    white: Positive = 255.0
    background: Literal["dark", "light"] | None = None
    resized: bool = False
    column_count: Annotated[int, Meta(ge=1, le=MAX_COLUMNS)] = 0
    columns: tuple[str, ...] | None = None
    label_column: str | None = None
    rounds: Round | None = None
    temperature: Positive = 1.0
    channels: str = ""
    kinds: tuple[str, ...] = ()
    trees: list[TreeEntry] = []


def write_model(model: Model, path: Path) -> None:
    """Write the same bytes for the same model, on any machine."""
    schema = model.schema
    document: dict[str, Any] = {"format": FORMAT, "classes": model.classes}
    if isinstance(schema, ImageSchema):
        document |= {"image_shape": schema.shape, "white": float(schema.white), "background": schema.background}
        document["resized"] = schema.resized
    else:
        document |= {"column_count": schema.width, "columns": schema.columns}
    if schema.label:
        document["label_column"] = schema.label
    document |= {"rounds": model.rounds, "temperature": model.temperature} | model.document()
    write_text(path, json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n")


def read_model(path: Path) -> Model:
    """Read a model file or a run's folder. Nothing that could lead a kernel outside its arrays gets through."""
    path = path / "model.json" if path.is_dir() else path
    if path.name == "model.json" and not path.exists() and (path.parent / "checkpoint.npz").exists():
        raise DistboostError(f"{path.parent}: has no model.json, as its run is unfinished; end it with train --resume")
    try:
        keys = json.loads(path.read_bytes())
        if convert(keys["format"], Annotated[int, Meta(ge=1)]) <= FORMAT:
            return _model(convert(keys, Document))
    except OSError as error:
        raise DistboostError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise DistboostError(f"{path}: is damaged or not a distboost model: {error}") from error
    raise DistboostError(f"{path}: has format {keys['format']}, from a newer distboost; upgrade to read it")


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _model(file: Document) -> Model:
    """Check what the keys must say of one another, and build the model."""
    _require(tuple(sorted(set(file.classes))) == file.classes, "classes are not distinct, sorted labels")
    if file.image_shape is None:
        named = file.columns is None or len(file.columns) == file.column_count
        _require(file.column_count and named and not file.trees, "it has no image_shape, and no matching columns")
        return _stumps(file, TableSchema(file.column_count, file.columns, file.label_column))
    schema = ImageSchema(file.image_shape, file.white, file.background, file.resized, file.label_column)
    return _forest(file, schema) if file.trees else _stumps(file, schema)


def _stumps(file: Document, schema: Schema) -> StumpModel:
    boosters = tuple(_booster(entry, schema) for entry in file.boosters)
    labels = [file.classes[c] for c in boosted_classes(len(file.classes))]
    _require([booster.label for booster in boosters] == labels, "the boosters do not match the classes")
    rounds = max([file.rounds or 0, *(booster.stumps[-1].round for booster in boosters if booster.stumps)])
    return StumpModel(file.classes, schema, rounds, boosters, temperature=file.temperature)


def _booster(entry: BoosterEntry, schema: Schema) -> Booster:
    stumps: list[Stump] = []
    for stump in entry.stumps:
        before = stumps[-1].round if stumps else 0
        number, feature = stump.round or before + 1, stump.filter or stump.column
        _require(number > before, "the stumps are not in round order")
        if isinstance(schema, TableSchema):
            _require(not stump.filter and 0 <= stump.column < schema.width, f"there is no column {feature}")
        else:
            _require(stump.filter and stump.filter.kind in STUMP_KINDS, f"a stump has no kind of filter: {feature}")
        stumps.append(Stump(feature, stump.threshold, stump.weight, number, stump.error, stump.alpha or stump.weight))
    if isinstance(schema, ImageSchema):
        family = HaarFeatures(schema.shape)
        inside = family.contain(family.as_array([stump.feature for stump in stumps]))
        _require(inside.all(), "a stump's filter lies outside the image or has odd cells")
    return Booster(entry.label, tuple(stumps))


def _forest(file: Document, schema: ImageSchema) -> Forest:
    _require(file.channels in CHANNELS and file.kinds == KINDS, "unknown channels or kinds")
    filters = np.array([tree.filters for tree in file.trees], FILTER)
    thresholds = np.array([tree.thresholds for tree in file.trees], np.int32)
    leaves, (trees, nodes) = np.array([tree.leaves for tree in file.trees], np.int16), thresholds.shape
    complete = nodes in [2**depth - 1 for depth in range(1, LIMITS["depth"][1] + 1)]
    shaped = filters.shape == (trees, nodes) and leaves.shape == (trees, nodes + 1, len(file.classes))
    _require(complete and shaped, "the trees are not complete, or do not match the classes")
    forest = Forest(
        file.classes, schema, trees, file.channels, filters, thresholds, leaves, temperature=file.temperature
    )
    _require(forest.features.contain(filters).all(), "a tree's filter lies outside the image or has odd cells")
    cells = np.stack([filters["height"], filters["width"]], -1) // LAYOUTS[filters["kind"]]
    _require(cells.max() <= LARGEST_TREE_CELL, "a tree's filter is too large")
    return forest
