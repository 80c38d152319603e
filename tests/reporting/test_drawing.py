from pathlib import Path

import numpy as np
import pytest
from exports import detections_of, photo_of, put
from PIL import Image, ImageColor

from distboost.data.photos import list_photos
from distboost.reporting.drawing import CLASS_COLOURS, Drawings, draw
from distboost.types.errors import DistboostError

FOUND = detections_of((1, 0.9, 100, 50, 200, 150), (0, 0.5, 290, 0, 300, 0.2))
CLASSES = ("a", "ж\n")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_boxes_lie_on_their_outermost_pixels_of_a_copy():
    photo = photo_of(pixels=np.full((200, 300, 3), 128, np.uint8))
    drawn = np.asarray(draw(photo, FOUND, CLASSES))
    coloured = (drawn == ImageColor.getrgb(CLASS_COLOURS[1])).all(2)
    assert np.flatnonzero(coloured[100]).tolist() == [100, 199] and np.flatnonzero(coloured[:, 190]).tolist() == [
        50,
        149,
    ]
    assert coloured[38:50, 100].all() and not coloured[38:50, 102:130].all()  # the label, with letters on it
    assert (drawn[2, 270:290] != 128).any()  # a label stays inside the photo
    assert (photo.pixels == 128).all()


def test_equal_names_stay_apart():
    names = ["x/a.png", "y/a.png", "y/a.jpg", "y/a.bmp", "y/a.bmp.png"]
    files = [put(Path("in", name), np.full((200, 300), 40 * n, np.uint8)) for n, name in enumerate(names)]
    photos = list_photos(files)
    drawings = Drawings(Path("out"), photos, CLASSES)
    for photo in photos:
        drawings.save(photo, FOUND)
    written = {str(file): Image.open(file).getpixel((20, 180))[0] for file in Path("out").rglob("*.*")}
    assert written == {
        "out/x/a.png": 0,
        "out/y/a.png": 40,
        "out/y/a.jpg": 80,
        "out/y/a.bmp.png": 120,
        "out/y/a.bmp_.png": 160,
    }


@pytest.mark.parametrize(
    ("folder", "words"), [("in", "also an input"), ("link", "also an input"), ("in/a.png", "folder")]
)
def test_no_input_is_written_over(folder, words):
    photos = list_photos([put("in/a.png", np.zeros((9, 9), np.uint8))])
    Path("link").symlink_to("in")
    with pytest.raises(DistboostError, match=words):
        Drawings(Path(folder), photos, CLASSES)
