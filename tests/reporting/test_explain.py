import numpy as np
import pytest
from PIL import Image

from distboost import HaarBoostClassifier, StumpBoostClassifier
from distboost.cli.main import main
from distboost.features.channel_sets import channel_set
from distboost.features.haar import HaarFeatures
from distboost.reporting.explain import DARKEST, _tinted
from distboost.types.dataset import ImageSchema
from distboost.types.filters import FILTER

NAMES = np.array(["$\\x$", "<b>x</b>", "猫\U0010fffd"])
PRESETS = {
    "stumps": {"cell_size": (1, 4)},
    "trees": {"preset": "fast", "depth": 3, "channels": "gradients", "cell_size": (1, 2)},
}


def spots(classes, shape=(20, 48)):
    """Faint noise, with a light spot in the top left quarter whose place tells the class."""
    y = np.arange(300) % classes
    x = np.random.default_rng(0).integers(0, 60, (len(y), *shape), np.uint8)
    for image, label in zip(x, y, strict=True):
        image[2:6, 6 * label + 2 : 6 * label + 6] += 150
    return x, y


def test_each_amount_is_spread_over_its_filter():
    expected = np.zeros((5, 7))
    expected[1:5, 2:3] += 2 / 4
    expected[0:2, 1:7] -= 3 / 12
    filters = np.array([(0, 1, 2, 4, 1, 0), (1, 0, 1, 2, 6, 0)], FILTER)
    features = HaarFeatures(ImageSchema((5, 7)), channel_set("pixels", ImageSchema((5, 7)), 32))
    np.testing.assert_allclose(features.spread(filters, np.array([2.0, -3.0])), expected, atol=1e-15)


@pytest.mark.parametrize("options", PRESETS.values(), ids=PRESETS)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_votes_add_up_to_the_lead_over_a_rival_and_lie_on_the_spots(options, classes):
    x, y = spots(classes)
    fitted = HaarBoostClassifier(6, random_state=0, **options).fit(x, y)
    model = fitted.classifier_.model
    assert fitted.feature_importances_[:12, :24].sum() > 0.8
    scores = fitted.classifier_.scores(x[:12])
    for c in range(classes):
        maps = np.array(
            [model.features.spread(*model.contributions(image, c, (c - 1) % classes)[::2]) for image in x[:12]]
        )
        assert np.ptp(maps.sum((1, 2)) - (scores[:, c] - scores[:, c - 1])) < 1e-4
        assert maps[c, :12, :24].sum() > 0.6 * maps[c].sum() > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", PRESETS.values(), ids=PRESETS)
def test_the_command_draws_any_class_name(options, tmp_path, capsys):
    x, y = spots(3)
    HaarBoostClassifier(3, random_state=0, **options).fit(x, NAMES[y]).save(tmp_path / "model.json")
    Image.fromarray(255 - x[1]).save(tmp_path / "drawn.png")
    command = ["explain", str(tmp_path), str(tmp_path / "drawn.png"), "--out", str(tmp_path / "why.png")]
    assert main(command) == 1
    assert "add --invert" in capsys.readouterr().err
    assert main([*command, "--invert"]) == 0
    assert ": <b>x</b>, with probability" in capsys.readouterr().out
    assert (np.array(Image.open(tmp_path / "why.png"))[..., :3] == (213, 94, 0)).all(2).sum() > 1000


@pytest.mark.parametrize(
    ("model", "image", "out", "words"),
    [
        ("table.json", "one.png", "why.png", "trained on a table"),
        ("model.json", "many.npy", "why.png", "more than one image"),
        ("model.json", "one.png", "one.png", "also an input"),
        ("model.json", "one.png", "why.jpg", "must be a .png"),
        ("model.json", "one.png", "nowhere/why.png", "cannot be written"),
    ],
)
def test_refusals_touch_no_file(model, image, out, words, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = spots(2)
    HaarBoostClassifier(1, random_state=0).fit(x, y).save("model.json")
    StumpBoostClassifier(1).fit(x[:, 3], y).save("table.json")
    np.save("many.npy", x[:2])
    Image.fromarray(x[0]).save("one.png")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["explain", model, image, "--out", out]) == 1
    assert words in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_dark_photo_shows_through_the_regions():
    photo, strength = np.zeros((2, 2, 3), np.uint8), np.array([[0.0, 0.0], [1.0, 1.0]])
    photo[:, 1] = 30
    drawn = _tinted(photo, strength, "red")
    assert np.allclose(drawn[0], [[DARKEST] * 3, [1] * 3]) and np.allclose(drawn[1], [[DARKEST, 0, 0], [1, 0, 0]])
