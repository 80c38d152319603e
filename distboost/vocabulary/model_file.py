"""`model.json`. docs/formats.md describes it."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from distboost.vocabulary.dataset import MAX_CLASSES, MAX_COLUMNS, MAX_SIDE, ImageSchema, Schema, TableSchema
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.files import write_text
from distboost.vocabulary.filters import HEIGHT, KIND, KINDS, LAYOUTS, STUMP_KINDS, Filter, fit_inside
from distboost.vocabulary.model import Booster, Forest, Model, Stump, boosted_classes, grid_of
from distboost.vocabulary.settings import CHANNELS, LARGEST_TREE_CELL, LIMITS

FORMAT = 1


def write_model(model: Model, path: Path) -> None:
    schema, forest = model.schema, model.forest
    document: dict[str, Any] = {"format": FORMAT, "classes": model.classes}
    if isinstance(schema, ImageSchema):
        document |= {"image_shape": schema.shape, "white": float(schema.white), "background": schema.background}
        document["resized"] = schema.resized
    else:
        document |= {"column_count": schema.width, "columns": schema.columns}
    if schema.label:
        document["label_column"] = schema.label
    document |= {"rounds": model.rounds, "temperature": model.temperature}
    document["boosters"] = [{"label": b.label, "stumps": list(map(_stump_entry, b.stumps))} for b in model.boosters]
    if forest:
        document |= {"channels": forest.channels, "kinds": KINDS}
        document["trees"] = [
            {"filters": filters.tolist(), "thresholds": thresholds.tolist(), "leaves": leaves.tolist()}
            for filters, thresholds, leaves in zip(forest.filters, forest.thresholds, forest.leaves, strict=True)
        ]
    write_text(path, json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n")


def _stump_entry(stump: Stump) -> dict[str, Any]:
    entry = dict(vars(stump))
    feature = entry.pop("feature")
    return ({"filter": asdict(feature)} if isinstance(feature, Filter) else {"column": feature}) | entry


def read_model(path: Path) -> Model:
    """Read a model file or a run's folder. Nothing that could lead a kernel outside its arrays gets through."""
    path = path / "model.json" if path.is_dir() else path
    if path.name == "model.json" and not path.exists() and (path.parent / "checkpoint.npz").exists():
        raise DistboostError(f"{path.parent}: has no model.json, as its run is unfinished; end it with train --resume")
    try:
        document = json.loads(path.read_bytes())
        if _whole(document["format"], "format", 1, 2**31) > FORMAT:
            raise DistboostError(f"{path}: has format {document['format']}, from a newer distboost; upgrade to read it")
        return _model(document)
    except OSError as error:
        raise DistboostError(f"{path}: cannot be read: {error.strerror}") from error
    except DistboostError:
        raise
    except KeyError as error:
        raise DistboostError(f"{path}: is damaged or not a distboost model: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise DistboostError(f"{path}: is damaged or not a distboost model: {error}") from error


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _whole(value: Any, name: str, least: int, most: int) -> int:
    _require(type(value) is int and least <= value <= most, f"{name} is {value!r}, not from {least} to {most}")
    return value


def _finite(value: Any, name: str, above: float = -math.inf) -> float:
    _require(type(value) in (int, float) and above < value < math.inf, f"{name} is {value!r}")
    return float(value)


def _model(document: dict[str, Any]) -> Model:
    classes = tuple(document["classes"])
    _whole(len(classes), "the number of classes", 2, MAX_CLASSES)
    plain = all(isinstance(label, str | int | float) for label in classes)
    _require(plain and sorted(set(classes)) == document["classes"], "classes are not distinct, sorted labels")
    schema = _schema(document)
    boosters = tuple(_booster(entry, schema) for entry in document["boosters"])
    forest = _forest(document, schema, len(classes)) if "trees" in document else None
    labels = [] if forest else [classes[c] for c in boosted_classes(len(classes))]
    _require([booster.label for booster in boosters] == labels, "the boosters do not match the classes")
    reached = len(forest.leaves) if forest else max((b.stumps[-1].round for b in boosters if b.stumps), default=0)
    rounds = _whole(document.get("rounds", reached), "rounds", reached, reached if forest else LIMITS["rounds"][1])
    temperature = _finite(document.get("temperature", 1.0), "temperature", above=0)
    return Model(classes, schema, rounds, boosters, forest, temperature)


def _schema(document: dict[str, Any]) -> Schema:
    label = document.get("label_column")
    _require(isinstance(label, str | None), f"label_column is {label!r}")
    if "column_count" in document:
        width, names = _whole(document["column_count"], "column_count", 1, MAX_COLUMNS), document["columns"]
        named = names is None or (len(names) == width and all(isinstance(name, str) for name in names))
        _require(named, "columns does not name every column")
        return TableSchema(width, names and tuple(names), label)
    height, width = (_whole(side, "a side of image_shape", 1, MAX_SIDE) for side in document["image_shape"])
    background = document.get("background")
    _require(background in (None, "dark", "light"), f"background is {background!r}")
    white = _finite(document.get("white", 255), "white", above=0)
    return ImageSchema((height, width), white, background, bool(document.get("resized")), label)


def _booster(entry: dict[str, Any], schema: Schema) -> Booster:
    stumps: list[Stump] = []
    for stump in entry["stumps"]:
        feature: Filter | int
        if isinstance(schema, TableSchema):
            feature = _whole(stump["column"], "a column", 0, schema.width - 1)
        else:
            feature = Filter(**stump["filter"])
            _require(feature.kind in STUMP_KINDS, f"a filter's kind is {feature.kind!r}")
            _require(all(type(field) is int for field in feature.fields()), f"the filter {feature} has a fraction")
        weight, after = _finite(stump["weight"], "a weight"), stumps[-1].round + 1 if stumps else 1
        number = _whole(stump.get("round", after), "a stump's round", after, LIMITS["rounds"][1])
        error, alpha = _finite(stump.get("error", 0.5), "an error"), _finite(stump.get("alpha", weight), "an alpha")
        stumps.append(Stump(feature, _finite(stump["threshold"], "a threshold"), weight, number, error, alpha))
    if stumps and isinstance(schema, ImageSchema):
        inside = fit_inside(np.array([s.feature.fields() for s in stumps]), schema.shape, 1)  # type: ignore[union-attr]
        _require(inside.all(), f"the filter {stumps[inside.argmin()].feature} lies outside the image or has odd cells")
    return Booster(entry["label"], tuple(stumps))


def _forest(document: dict[str, Any], schema: Schema, classes: int) -> Forest:
    if not isinstance(schema, ImageSchema):
        raise ValueError("trees need an image_shape")
    _require(document["channels"] in CHANNELS and document["kinds"] == list(KINDS), "unknown channels or kinds")
    arrays = [np.array([tree[key] for tree in document["trees"]]) for key in ("filters", "thresholds", "leaves")]
    _require(all(a.dtype.kind == "i" and (a.astype(np.int16) == a).all() for a in arrays), "a tree is not all int16")
    filters, thresholds, leaves = arrays
    trees, nodes = thresholds.shape
    complete = nodes in [2**depth - 1 for depth in range(1, LIMITS["depth"][1] + 1)]
    shaped = filters.shape == (trees, nodes, 6) and leaves.shape == (trees, nodes + 1, classes)
    _require(complete and shaped, "the trees are not complete, or do not match the classes")
    inside = fit_inside(filters, grid_of(schema.shape)[0], CHANNELS[document["channels"]])
    _require(inside.all(), "a tree's filter lies outside the image or has odd cells")
    cells = filters[..., HEIGHT : HEIGHT + 2] // LAYOUTS[filters[..., KIND]]
    _require(cells.max() <= LARGEST_TREE_CELL, "a tree's filter is too large")
    return Forest(document["channels"], filters.astype(np.int32), thresholds.astype(np.int32), leaves.astype(np.int16))
