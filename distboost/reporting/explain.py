"""`distboost explain`: which regions of one image told the winning class from the runner-up."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from distboost.data.inputs import read_inputs
from distboost.model.predictor import Classifier
from distboost.reporting.pages import BLUE, ORANGE, shortened
from distboost.types.dataset import ImageSchema
from distboost.types.errors import DistboostError
from distboost.types.files import check_not_input, replacing
from distboost.types.text import printable

LIKELIEST = 5
LONGEST_NAME = 20
DARKEST = 0.6  # of the image under the regions, where 1 is white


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
    winner, rival = np.argsort(-probabilities, kind="stable")[:2].tolist()
    filters, _, amounts = classifier.model.contributions(pixels[0], winner, rival)
    lead = classifier.model.features.spread(filters, amounts)
    names = [str(label) for label in classifier.model.classes]
    with replacing(out) as file:
        _draw(pixels[0], lead, names, probabilities).savefig(file, format="png")
    return names[probabilities.argmax()], float(probabilities.max())


def _draw(image: np.ndarray, lead: np.ndarray, names: list[str], probabilities: np.ndarray) -> Figure:
    figure = Figure((10.2, 3.4), 110, layout="constrained")
    *panels, bars = figure.subplots(1, 4)
    order = np.argsort(-probabilities, kind="stable")[:LIKELIEST]
    labels, text = _legible([names[c] for c in order])
    figure.suptitle(
        f"What told {labels[0]}, which won with {probabilities.max():.1%}, from {labels[1]}", size=14, **text
    )
    limit = np.abs(lead).max() or 1
    panels[0].imshow(image, "gray", vmin=0, vmax=255, interpolation="nearest")
    for panel, amounts, colour in zip(panels[1:], (lead, -lead), (ORANGE, BLUE), strict=True):
        panel.imshow(_tinted(image, amounts.clip(min=0) / limit, colour), interpolation="nearest")
    share = lead.clip(min=0).sum() / (np.abs(lead).sum() or 1)
    titles = "The image", f"For {labels[0]}: {share:.0%}", f"For {labels[1]}: {1 - share:.0%}"
    for panel, title in zip(panels, titles, strict=True):
        panel.set(xticks=[], yticks=[])
        panel.set_title(title, size=11, **text)
    drawn = bars.barh(range(len(order)), probabilities[order], color=[ORANGE] + ["#8c959f"] * (len(order) - 1))
    bars.bar_label(drawn, fmt="{:.1%}", padding=3)
    bars.set_yticks(range(len(order)), labels, **text)
    bars.set(xlim=(0, 1.35), ylim=(LIKELIEST - 0.5, -0.5), xticks=[], frame_on=False, box_aspect=1)
    bars.tick_params(length=0)
    bars.set_title("Probability", size=11)
    return figure


def _tinted(image: np.ndarray, strength: np.ndarray, colour: str) -> np.ndarray:
    """Give a pale grey copy of the image as RGB in 0..1, with each pixel dyed by its `strength` in 0..1."""
    grey = image.mean(2) if image.ndim == 3 else image.astype(float)
    pale = DARKEST + (1 - DARKEST) * (grey - grey.min()) / (np.ptp(grey) or 1)
    dye = 1 - strength[..., None] * (1 - np.array(to_rgb(colour)))
    return (pale[..., None] * dye).clip(0, 1)


def _legible(names: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Give the names, and the options that draw them as they are. A sign that no font has is spelled out."""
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
