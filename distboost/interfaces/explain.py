"""`distboost explain`: where in one image the votes for and against the winning class came from."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from distboost.boosting.classifier import Classifier
from distboost.data.inputs import read_inputs
from distboost.interfaces.display import printable
from distboost.interfaces.importance import filters_of, in_pixels, paint, swings, varying
from distboost.interfaces.pages import BLUE, ORANGE, shortened
from distboost.vocabulary.dataset import ImageSchema
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.files import check_not_input, replacing
from distboost.vocabulary.filters import CELLS, Filter
from distboost.vocabulary.model import LEAF_UNIT, Forest, Model

LIKELIEST = 5
LONGEST_NAME = 20


def explain(model: Path, image: str, out: Path, invert: bool = False) -> tuple[str, float]:
    """Draw into the PNG file `out`. Returns the winning class and its probability."""
    if out.suffix.lower() != ".png":
        raise DistboostError(f"{out}: --out must be a .png file")
    check_not_input(out, model, image)
    classifier = Classifier.load(model)
    schema = classifier.model.schema
    if not isinstance(schema, ImageSchema):
        raise DistboostError(f"{model}: was trained on a table, which has no regions to draw; its report ranks columns")
    batches = read_inputs([image], schema, invert=invert)
    _, pixels = next(batches)
    if len(pixels) > 1 or next(batches, None):
        raise DistboostError(f"{image}: holds more than one image; explain takes one")
    probabilities = classifier.probabilities(classifier.score_rows(pixels))[0]
    filters, amounts = votes(classifier.model, pixels[0], int(probabilities.argmax()))
    maps = [paint(filters, (sign * amounts).clip(min=0), schema.shape) for sign in (1, -1)]
    names = [str(label) for label in classifier.model.classes]
    with replacing(out) as file:
        _draw(pixels[0], maps[0], maps[1], names, probabilities).savefig(file, format="png")
    return names[probabilities.argmax()], float(probabilities.max())


def votes(model: Model, image: np.ndarray, winner: int) -> tuple[np.ndarray, np.ndarray]:
    """The filters that looked at the image, in pixels, and what each added to the score of the class `winner`."""
    if model.forest:
        return _tree_votes(model, model.forest, image, winner)
    binary = len(model.boosters) == 1
    stumps = varying(model.boosters[0 if binary else winner].stumps)
    amounts = np.array([s.weight if _response(image, s.feature) >= s.threshold else -s.weight for s in stumps])
    return filters_of(stumps), -amounts if binary and not winner else amounts


def _response(image: np.ndarray, feature: Any) -> int:
    assert isinstance(feature, Filter)
    cells = np.array(CELLS[feature.kind])
    patch = image[feature.top : feature.top + feature.height, feature.left : feature.left + feature.width]
    return int((patch * np.kron(cells, np.ones(np.floor_divide(patch.shape, cells.shape), int))).sum())


def _tree_votes(model: Model, forest: Forest, image: np.ndarray, winner: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node on the image's way to a leaf gets the change in the score that its turn made."""
    trees, width, _ = forest.leaves.shape
    # With its own number in every leaf, the forest's staged scores tell which leaves the image reaches.
    numbers = np.broadcast_to(np.arange(width, dtype=np.int16)[:, None], (trees, width, 2)).copy()
    probe = Classifier(replace(model, classes=(0, 1), forest=replace(forest, leaves=numbers)))
    sums = [scores[0, 0] * LEAF_UNIT for scores, _ in probe.staged_rows(image[None])]
    below = (np.rint(np.diff(sums, prepend=0)).astype(int) + width)[:, None] >> np.arange(width.bit_length() - 1)
    path = np.arange(trees)[:, None], below // 2 - 1  # counted from 1, node n has the children 2n and 2n + 1
    amounts = swings(forest)[..., winner][path] * np.where(below % 2, 1, -1)
    return in_pixels(forest.filters[path], image.shape), amounts.ravel()


def _draw(image: np.ndarray, pro: np.ndarray, contra: np.ndarray, names: list[str], chances: np.ndarray) -> Figure:
    figure = Figure((12.5, 3.4), 110, layout="constrained")
    *panels, bars = figure.subplots(1, 5)
    order = np.argsort(-chances, kind="stable")[:LIKELIEST]
    labels, text = _legible([names[c] for c in order])
    figure.suptitle(f"Votes for and against {labels[0]}, which won with {chances.max():.1%}", size=14, **text)
    colours = LinearSegmentedColormap.from_list("votes", [BLUE, "white", ORANGE])
    top, net = max(pro.max(), contra.max()), pro - contra
    panels[0].imshow(image, "gray", vmin=0, vmax=255, interpolation="nearest")
    for panel, values, limit in zip(panels[1:], (pro, -contra, net), (top, top, np.abs(net).max()), strict=True):
        panel.imshow(values / (limit or 1), colours, vmin=-1, vmax=1, interpolation="nearest")
        if min(image.shape) > 1 and image.min() < image.max():
            panel.contour(image, [(int(image.min()) + int(image.max())) / 2], colors="black", linewidths=0.8)
    share = pro.sum() / (pro.sum() + contra.sum() or 1)
    titles = "As the model sees it", f"For: {share:.0%} of the votes", f"Against: {1 - share:.0%}", "For minus against"
    for panel, title in zip(panels, titles, strict=True):
        panel.set(xticks=[], yticks=[])
        panel.set_title(title, size=11)
    drawn = bars.barh(range(len(order)), chances[order], color=[ORANGE] + ["#8c959f"] * (len(order) - 1))
    bars.bar_label(drawn, fmt="{:.1%}", padding=3)
    bars.set_yticks(range(len(order)), labels, **text)
    bars.set(xlim=(0, 1.35), ylim=(LIKELIEST - 0.5, -0.5), xticks=[], frame_on=False, box_aspect=1)
    bars.tick_params(length=0)
    bars.set_title("Probability", size=11)
    return figure


def _legible(names: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The names, and the options that draw them as they are. A sign that no installed font has is spelled out."""
    names = [printable(shortened(name, LONGEST_NAME)) for name in names]
    families, missing = [], set("a".join(["", *names]))
    fonts = [font for font in font_manager.fontManager.ttflist if not font.name.startswith("Last Resort")]
    for font in sorted(fonts, key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name)):
        if missing and (font.style, font.weight) == ("normal", 400) and Path(font.fname).exists():
            face = font_manager.get_font(font.fname)
            if found := {sign for sign in missing if face.get_char_index(ord(sign))}:
                families.append(font.name)
                missing -= found
    spelled = ["".join(ascii(sign)[1:-1] if sign in missing else sign for sign in name) for name in names]
    return spelled, {"family": families, "parse_math": False, "usetex": False}
