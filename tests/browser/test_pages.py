"""Both pages in Chromium: on a phone, on a desktop and on A4 paper."""

from dataclasses import replace
from itertools import pairwise

import pytest
from samples import blobs, dataset_of

import distboost
from distboost.cli.main import main

PHONE, DESKTOP, A4 = 390, 1280, 718
"""Widths in CSS pixels. A4's is within margins of 1 cm."""
CLASSES = {"two": 2, "three": 3, "ten": 10, "thirty": 30, "hundred": 100, "table": 4}
every_page = pytest.mark.parametrize("name", [*CLASSES, "experiments"])


@pytest.fixture(scope="module")
def folder(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, count in CLASSES.items():
        data = blobs(1500, classes=count, noise=200)
        if name == "table":
            parts = [array for s in (data.train, data.test) for array in (s.x[:, 0] * -1234.567, s.y)]
            data, columns = dataset_of(*parts), tuple(f"width_of_the_petal_in_millimetres_{k}" for k in range(9))
            data = replace(data, schema=replace(data.schema, columns=columns))
        classes = tuple(f"{'Breed' if count < 4 else 'Golden retriever number'} {c}" for c in range(count))
        distboost.train(replace(data, classes=classes), distboost.Settings(rounds=12), out=folder / name)
    assert main(["experiments", "--out", str(folder / "experiments")]) == 0
    return folder


@pytest.fixture
def visit(page, folder):
    def go(name, width=DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media="print" if width == A4 else "screen")
        page.goto((folder / name / "report.html").as_uri())

    return go


def boxes(locator):
    return locator.evaluate_all("all => all.map(element => element.getBoundingClientRect().toJSON())")


@every_page
@pytest.mark.parametrize("width", [PHONE, DESKTOP, A4])
def test_the_page_fits_and_its_charts_can_be_read(page, visit, name, width):
    visit(name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    texts = boxes(page.locator(".chart text"))
    assert texts and all(max(t["height"], t["width"]) >= 12 and 0 <= t["left"] < t["right"] <= width for t in texts)


@every_page
def test_print_loses_no_column(page, visit, name):
    visit(name, A4)
    assert max(cell["right"] for cell in boxes(page.locator("tr > :last-child"))) <= A4
    assert not page.locator(".cue:visible").count()


@every_page
@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_table_says_when_it_scrolls_and_keeps_its_labels(page, visit, name, width):
    visit(name, width)
    scrolled = 0
    for frame in page.locator(".scroll").all():
        frame.evaluate("frame => frame.scrollTo(9999, 0)")
        moved, [outer], [cue] = (
            frame.evaluate("frame => frame.scrollLeft") > 0,
            boxes(frame),
            boxes(frame.locator(".cue")),
        )
        assert (cue["width"] > 0) == moved and cue["left"] == pytest.approx(outer["left"], abs=1)
        frame.evaluate("frame => frame.scrollTo(9999, 9999)")
        [head], [side] = boxes(frame.locator("thead")), boxes(frame.locator("tbody tr:last-child > :first-child"))
        assert head["top"] >= outer["top"] - 1 and side["left"] >= outer["left"] - 1
        assert side["width"] < outer["width"] / 2
        scrolled += moved
    assert scrolled or width == DESKTOP or name in ("two", "three")


@pytest.mark.parametrize("name", ["two", "three", "ten", "table"])
def test_class_names_stand_apart(page, visit, name):
    visit(name, PHONE)
    for selector, start, end in ("thead", "left", "right"), ("tbody", "top", "bottom"):
        names = boxes(page.locator(f".matrix {selector} .name"))
        assert min(second[start] - first[end] for first, second in pairwise(names)) >= 6


def test_the_slider_and_the_pictures_agree_after_back(page, visit):
    visit("experiments")
    page.locator("#round").fill("10")
    visit("two")
    page.go_back()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.locator("#number").inner_text() == page.locator("#round").input_value()


def test_choosing_a_round_pauses_play(page, visit):
    page.clock.install(time=0)
    visit("experiments")
    page.clock.pause_at(3600)
    page.locator("#play").click()
    page.clock.run_for(1100)
    assert page.locator("#number").inner_text() == "5"
    page.locator("#round").fill("20")
    page.clock.run_for(1100)
    assert (page.locator("#number").inner_text(), page.locator("#play").inner_text()) == ("20", "Play")
    predicted, truth = page.locator("#dataset3 figcaption").all_inner_texts()
    assert predicted.startswith("predicted\nerror: ") and truth == "true labels"
