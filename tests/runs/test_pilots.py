"""How the presets adapt to images."""

from types import SimpleNamespace

import numpy as np
import pytest
from samples import dataset_of

from distboost import Placement, load_mnist, preset
from distboost.features.channel_sets import shows_texture
from distboost.runs.channel_choice import choose_channels
from distboost.runs.trainer import Trainer
from distboost.types.dataset import ImageSchema


def marks_at_exact_places():
    rng = np.random.default_rng(0)
    x, y = rng.integers(30, 90, (1000, 28, 28), np.uint8), rng.integers(0, 6, 1000)
    x[np.arange(1000), 14, 10 + y] += 120
    return dataset_of(x, y)


def test_images_are_added_unless_that_changes_their_class():
    digits = load_mnist().train.take(slice(1000))

    def copies(data, **options):
        return Trainer(data, preset("fast", **options), Placement()).settings.augment

    assert copies(dataset_of(digits.x, digits.y)) == 3
    assert copies(marks_at_exact_places()) == 0
    assert copies(marks_at_exact_places(), augment=2) == 2


def test_trees_are_shallower_and_copies_fewer_without_texture_unless_they_are_given():
    digits = load_mnist().train.take(slice(300))

    def taken(**options):
        settings = Trainer(dataset_of(digits.x, digits.y), preset("best", **options), Placement()).settings
        return settings.depth, settings.augment

    assert [taken(channels="rich"), taken(channels="normalised")] == [(5, 15), (4, 7)]
    assert taken(channels="normalised", depth=6, augment=9) == (6, 9)


@pytest.mark.parametrize(
    ("normalised", "rich", "chosen"), [(0.05, 0.01, "normalised"), (0.12, 0.13, "rich"), (0.12, 0.2, "normalised")]
)
def test_rich_channels_are_chosen_unless_the_others_are_good_enough_or_clearly_better(normalised, rich, chosen):
    def name(channels):
        return "rich" if shows_texture(channels) else "normalised"

    pilots = SimpleNamespace(can_judge=True, error=lambda own: {"normalised": normalised, "rich": rich}[name(own)])
    assert name(choose_channels(ImageSchema((28, 28)), preset("fast"), pilots, "")) == chosen
