import base64
import io
import re

import numpy as np
from exports import detections_of, page_of, photo_of
from PIL import Image

from distboost.reporting.detection_data import MOST_MISTAKES
from distboost.reporting.detection_page import MOST_CHARTS


def captions(page, gallery):
    section = page.partition(f'class="crops {gallery}"')[2].partition("</div>")[0]
    return [" ".join(re.sub("<.*?>", " ", c).split()) for c in re.findall("<figcaption>(.*?)</figc", section, re.S)]


def test_mistakes_are_ranked_and_explained():
    boxes = [(0, 0, 20, 20), (30, 0, 50, 20), (60, 0, 90, 30), (100, 0, 140, 40), (150, 0, 200, 50), (0, 99, 99, 199)]
    photo = photo_of(boxes, ignored=[0, 0, 0, 0, 0, 1], name="p")
    found = detections_of(
        (0, 0.99, 0, 0, 20, 20),
        (0, 0.95, 10, 110, 30, 130),
        (0, 0.9, 1, 0, 20, 20),
        (1, 0.8, 60, 0, 90, 30),
        (0, 0.7, 100, 0, 140, 10),
        (1, 0.6, 250, 150, 300, 200),
        (0, 0.3, 30, 0, 50, 20),
    )
    page = page_of([photo], [found])
    assert captions(page, "misses") == [
        "cat not found p",
        "cat overlap of only 0.25 p",
        "cat taken for dog p",
        "cat found, but at 30.0% p",
    ]
    assert captions(page, "alarms") == [
        "cat 90.0%, found twice p",
        "dog 80.0%, labelled cat p",
        "cat 70.0%, overlap of only 0.25 p",
        "dog 60.0%, no such box here p",
    ]
    assert all(words in page for words in ("1 of 5 found", "4 false alarms", "1,234", "distboost train pets"))


def test_a_crop_shows_its_object():
    pixels = np.zeros((200, 300), np.uint8)
    pixels[180:200, 100:120] = 255
    page = page_of([photo_of([(100, 180, 120, 200)], pixels=pixels)], [detections_of()])
    left, top, content = re.search(r'<image x="(\d+)" y="(\d+)".*?base64,(.*?)"', page).groups()
    crop = np.asarray(Image.open(io.BytesIO(base64.b64decode(content)))) > 127
    assert crop.shape == (36, 36) and np.array_equal(crop, pixels[int(top) :, int(left) :][:36, :36] > 127)


def test_names_stay_text_and_the_page_stays_small():
    classes = [f'"><script>{n}' for n in range(40)]
    photo = photo_of([(n, 0, n + 9, 9) for n in range(40)], range(40), name='"><script>')
    page = page_of([photo], [detections_of()], classes)
    assert "<script" not in page and not re.search('(href|src)="(?!data:)', page)
    assert page.count('class="chart"') == MOST_CHARTS and len(captions(page, "misses")) == MOST_MISTAKES
