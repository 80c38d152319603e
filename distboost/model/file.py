"""Writing and reading `model.json`, in memory near the model's own size."""

import codecs
import json
import mmap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from distboost.features.channel_sets import channel_set, format1_channels
from distboost.features.channels import Channels
from distboost.features.columns import ColumnFeatures, Entry
from distboost.features.haar import HaarFeatures
from distboost.features.protocol import Features
from distboost.kernels.trees.routing import padded_classes
from distboost.kernels.vectors import aligned_zeros
from distboost.model.document import BoosterKeys, DetectorKeys, Document, ListedTreeKeys, TreeKeys
from distboost.model.forest import Forest
from distboost.model.model import Model
from distboost.model.stumps import Booster, StumpModel, boosted_classes
from distboost.model.views import View
from distboost.types.dataset import MAX_SIDE, ImageSchema, Schema, TableSchema
from distboost.types.errors import DistboostError
from distboost.types.files import replacing
from distboost.types.filters import FILTER, KINDS, Stump
from distboost.types.settings import LIMITS, MOST_TREES

FORMAT = 2
as_json = partial(json.dumps, allow_nan=False, separators=(",", ":"))


def write_model(model: Model, path: Path, detector: DetectorKeys | None = None) -> None:
    """Write the same bytes for the same model on any machine, with a line for each booster or tree."""
    schema = model.schema
    keys: dict[str, Any] = {"format": FORMAT, "classes": model.classes}
    if isinstance(schema, ImageSchema):
        keys |= {"image_shape": schema.shape, "colour": schema.colour, "white": float(schema.white)}
        keys |= {"background": schema.background, "resized": schema.resized}
    else:
        keys |= {"column_count": schema.width, "columns": schema.columns}
        keys |= {key: value for key in ("categories", "dates", "date_order") if (value := getattr(schema, key))}
    optional: dict[str, Any] = {"label_column": schema.label, "class_names": schema.class_names}
    optional |= {"intercepts": model.intercepts, "views": model.views, "detector": msgspec.to_builtins(detector)}
    keys |= {key: value for key, value in optional.items() if value}
    keys |= {"rounds": model.rounds, "temperature": model.temperature} | model.document()
    last, items = keys.popitem()
    with replacing(path) as file:
        file.write(f'{as_json(keys)[:-1]},"{last}":['.encode())
        file.writelines(f"{',' * bool(k)}\n{as_json(item)}".encode() for k, item in enumerate(items))
        file.write(b"\n]}\n")


def read_model(path: Path) -> Model:
    """Read a classifier's model."""
    model, detector = read_file(path)
    if detector:
        raise DistboostError(f"{path}: is a detector, and this needs a model that classifies whole images or rows")
    return model


def read_file(path: Path) -> tuple[Model, DetectorKeys | None]:
    """Read a model file or a run's folder. Nothing that could lead a kernel outside its arrays gets through."""
    path = path / "model.json" if path.is_dir() else path
    if path.name == "model.json" and not path.exists() and (path.parent / "checkpoint.npz").exists():
        raise DistboostError(f"{path.parent}: has no model.json, as its run is unfinished; end it with train --resume")
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
        parts = msgspec.json.decode(memoryview(content)[start:], type=dict[str, msgspec.Raw])
        trees = msgspec.json.decode(parts.pop("trees", b"[]"), type=list[msgspec.Raw])
        keys = {key: json.loads(bytes(value)) for key, value in parts.items()}
        if msgspec.convert(keys["format"], Annotated[int, msgspec.Meta(ge=1)]) <= FORMAT:
            document = msgspec.convert(keys, Document)
            model = _model(document, trees, content)
            if document.detector:
                _check_detector(document.detector, model, document.channels)
            return model, document.detector
    except OSError as error:
        raise DistboostError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise DistboostError(f"{path}: is damaged or not a distboost model: {error}") from error
    raise DistboostError(f"{path}: has format {keys['format']}, from a newer distboost; upgrade to read it")


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _model(file: Document, trees: list[msgspec.Raw], content: mmap.mmap) -> Model:
    """Check what the keys must say of one another, and build the model."""
    _require(tuple(sorted(set(file.classes))) == file.classes, "classes are not distinct, sorted labels")
    _require(len(file.intercepts or file.classes) == len(file.classes), "the intercepts do not match the classes")
    schema = _schema(file)
    _require(file.image_shape or not file.views, "a table has no views")
    features, views = _features(file, schema), tuple(View(*view) for view in file.views)
    scoring: dict[str, Any] = {"temperature": file.temperature, "intercepts": file.intercepts, "views": views}
    if trees:
        arrays = _tree_arrays(_decoded(trees, file.format, content), len(trees), features, len(file.classes))
        return Forest(file.classes, schema, len(trees), features, *arrays, **scoring)  # type: ignore[arg-type]
    boosters = tuple(_booster(entry, schema) for entry in file.boosters)
    labels = [file.classes[c] for c in boosted_classes(len(file.classes))]
    _require([booster.label for booster in boosters] == labels, "the boosters do not match the classes")
    family, used, _ = features.compile([stump for booster in boosters for stump in booster.stumps])
    _require(family.contain(used).all(), "a stump's filter lies outside the image or has odd cells")
    rounds = max([file.rounds or 0, *(booster.stumps[-1].round for booster in boosters if booster.stumps)])
    return StumpModel(file.classes, schema, rounds, features, boosters, file.normalised, **scoring)  # type: ignore[arg-type]


def _check_detector(keys: DetectorKeys, model: Any, channels: object) -> None:
    _require(isinstance(model, Forest) and channels == keys.geometry.as_images()[1], "the trees are not of its windows")
    _require(tuple(sorted(set(keys.classes))) == keys.classes, "classes are not distinct, sorted labels")
    _require(len(model.classes) == len(keys.classes) + 1, "the trees do not match the classes")
    _require(len(keys.votes) == 8 * model.leaves[..., 0].size, "the votes do not match the leaves")


def _schema(file: Document) -> Schema:
    labels = file.label_column, file.class_names
    if file.image_shape:
        return ImageSchema(file.image_shape, file.white, file.background, file.resized, *labels, file.colour)
    width = file.column_count
    sound = all(len(own) == width for own in (file.columns, file.categories) if own is not None)
    sound = sound and all(0 <= k < width for k in file.dates)
    _require(width and sound, "it has no image_shape, and no matching columns")
    return TableSchema(width, file.columns, *labels, file.categories, file.dates, file.date_order)


def _features(file: Document, schema: Schema) -> Features:
    if isinstance(schema, TableSchema):
        _require(all(0 <= entry.column < schema.width for entry in file.entries), "an entry has no column")
        entries = [Entry(e.column, np.array(e.bins or e.edges, float), bool(e.bins), e.missing) for e in file.entries]
        return ColumnFeatures(schema, entries)
    if isinstance(file.channels, Channels):
        return HaarFeatures(schema, file.channels)
    if file.channels:
        return HaarFeatures(schema, format1_channels(file.channels, schema))
    return HaarFeatures(schema, channel_set("pixels", schema, MAX_SIDE))


def _booster(entry: BoosterKeys, schema: Schema) -> Booster:
    stumps: list[Stump] = []
    for keys in entry.stumps:
        before = stumps[-1].round if stumps else 0
        number, feature = keys.round or before + 1, keys.filter or keys.column
        _require(number > before, "the stumps are not in round order")
        if isinstance(schema, TableSchema):
            _require(not keys.filter and 0 <= keys.column < schema.width, f"there is no column {keys.column}")
        else:
            _require(keys.filter and keys.filter.kind in KINDS[:3], "a stump has no kind of filter that stumps use")
        figures = keys.threshold, keys.weight, number, keys.error, keys.alpha or keys.weight
        stumps.append(Stump(feature, *figures, keys.polarity, keys.missing_above, keys.categories))
    return Booster(entry.label, tuple(stumps))


def _decoded(trees: list[msgspec.Raw], version: int, content: mmap.mmap) -> Iterator[TreeKeys]:
    """Decode the trees one by one, and let go of the file's pages as that goes on."""
    decoder = msgspec.json.Decoder(ListedTreeKeys if version == 1 else TreeKeys)
    unreleased = len(content)
    for text in trees:
        if (unreleased := unreleased + len(text)) > 2**22 and hasattr(mmap, "MADV_DONTNEED"):
            content.madvise(mmap.MADV_DONTNEED)
            unreleased = 0
        tree: Any = decoder.decode(text)
        if isinstance(tree, ListedTreeKeys):
            arrays = np.array(tree.filters, FILTER), np.array(tree.thresholds, "<i2"), np.array(tree.leaves, "<i2")
            tree = TreeKeys(*(array.tobytes() for array in arrays))
        yield tree


def _tree_arrays(trees: Iterator[TreeKeys], count: int, features: Features, classes: int) -> tuple[np.ndarray, ...]:
    """Gather the features, thresholds and leaves of `count` trees."""
    for t, tree in enumerate(trees):
        if not t:
            nodes = len(tree.thresholds) // 2
            complete = nodes in [2**depth - 1 for depth in range(1, LIMITS["depth"][1] + 1)]
            _require(complete and count <= MOST_TREES, "the trees are not complete, or too many")
            splits, thresholds = np.empty((count, nodes), features.feature_type), np.empty((count, nodes), np.int16)
            leaves = aligned_zeros((count, nodes + 1, padded_classes(classes)), np.int16)
        splits[t] = np.frombuffer(tree.features, features.feature_type).reshape(nodes)
        thresholds[t] = np.frombuffer(tree.thresholds, "<i2").reshape(nodes)
        leaves[t, :, :classes] = np.frombuffer(tree.leaves, "<i2").reshape(nodes + 1, classes)
    _require(features.contain(splits).all(), "a tree's feature lies outside the image or the table, or has odd cells")
    return splits, thresholds, leaves
