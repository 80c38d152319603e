"""A detector's page in Chromium: on a phone, on a desktop and on A4 paper."""

import pytest
from exports import detections_of, page_of, photo_of


@pytest.mark.parametrize("width", [390, 718, 1280])
def test_the_page_fits(page, width):
    classes = [f"Golden_retriever_of_a_very_long_pedigree_number_{n}" for n in range(13)]
    photos = [photo_of([(20 * n, 0, 20 * n + 15, 190) for n in range(13)], range(13), name="folder/" * 20 + "a.jpg")]
    found = [detections_of(*((n // 2, 0.9, *box) for n, box in enumerate(photos[0].boxes)))]
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(page_of(photos, found, classes, "x" * 99))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sides = page.locator(".crops figure > svg").evaluate_all("all => all.map(svg => svg.getBoundingClientRect().width)")
    assert len(sides) == 24 and min(sides) >= 150
