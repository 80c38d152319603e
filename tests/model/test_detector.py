"""The scan and the merging of boxes, against obvious versions."""

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import distboost
from distboost.data.photo_arrays import photos_from_arrays
from distboost.features.windows import Pyramid, resampled
from distboost.kernels.detection.merging import AVERAGED, INSIDE, SUPPRESSED
from distboost.model.detector import Detector, _merged
from distboost.runs.average_precision import judge_detections
from distboost.types.fixed_point import LEAF_UNIT
from distboost.types.photos import areas, intersections, overlaps


def scene(random, shape=(100, 150)):
    """A noisy photo with a tall red block and a wide blue one."""
    pixels, boxes = random.integers(0, 60, (*shape, 3), np.uint8), []
    for half, (sides, colour) in enumerate([((44, 24), 0), ((24, 44), 2)]):
        height, width = np.rint(np.multiply(sides, random.uniform(0.85, 1.2, 2))).astype(int)
        top, left = random.integers(shape[0] - height), half * shape[1] // 2 + random.integers(shape[1] // 2 - width)
        pixels[top : top + height, left : left + width, colour] += 150
        boxes.append([left, top, left + width, top + height])
    return pixels, boxes, ["tall", "wide"]


def scenes(seed, count):
    random = np.random.default_rng(seed)
    return zip(*(scene(random) for _ in range(count)), strict=True)


@pytest.fixture(scope="module")
def detector():
    return distboost.HaarBoostDetector(random_state=0).fit(*scenes(0, 3)).detector_


def test_the_scan_gives_each_window_the_score_of_the_plain_predictor(detector):
    pixels = np.hstack([scene(np.random.default_rng(k), (60, 150))[0] for k in range(6)])
    pyramid = Pyramid(pixels, detector.keys.geometry)
    assert len(list(pyramid.tiles())) > pyramid.levels
    every = Detector(detector.forest, replace(detector.keys, least_lead=-(2**30))).scan(pyramid)
    assert len(np.unique(every.places, axis=0)) == sum(np.prod(pyramid.windows(k)) for k in range(pyramid.levels))
    some = detector.scan(pyramid)  # the last windows of a block go on one by one
    assert 0 < len(some.places) < len(every.places) / 2
    priors = np.insert(detector.keys.priors, 0, 0, axis=1)
    for places, scores, _ in every, some:
        plain = detector.forest.sums(pyramid.cut(places)) * LEAF_UNIT
        assert np.array_equal(scores, plain + priors[places[:, 0]])


def test_few_objects_get_few_trees(detector):
    assert detector.forest.rounds == 256


def test_boxes_fit_tall_and_wide_objects(detector):
    photos = photos_from_arrays(*scenes(1, 8))[0]
    found = [detector.detect(photo.pixels) for photo in photos]
    figures = judge_detections(photos, found, detector.classes, detector.keys.threshold)
    assert figures["map50"] > 0.9 and figures["false_alarms"] <= 2
    for boxes, labels, _ in found:
        assert ((boxes[:, 3] - boxes[:, 1] > boxes[:, 2] - boxes[:, 0]) == (labels == 0)).all()


@pytest.mark.parametrize("seed", range(3))
def test_merging_agrees_with_comparing_all_pairs(seed):
    random = np.random.default_rng(seed)
    corners, weights = random.uniform(0, 200, (400, 2)), random.uniform(0.1, 9, 400)
    boxes = np.hstack([corners, corners + random.uniform(30, 42, (400, 2)) * random.choice([0.4, 1], (400, 1))])
    free, expected = np.ones(400, bool), []
    for best in np.argsort(-weights):
        if free[best]:
            overlap, inside = overlaps(boxes[[best]], boxes)[0], intersections(boxes[[best]], boxes)[0] / areas(boxes)
            own = free & (overlap > AVERAGED)
            expected.append([*np.average(boxes[own], 0, weights[own]), weights[own].sum() ** 0.5])
            free &= (overlap <= SUPPRESSED) & (inside <= INSIDE)
    assert np.allclose(_merged(boxes, weights), expected)


def test_scaling_agrees_with_bilinear_interpolation():
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    down, across = (-2 + (np.arange(18) + 0.5) * 1.3 - 0.5), (3.2 + (np.arange(45) + 0.5) * 0.7 - 0.5)
    lines = np.apply_along_axis(lambda column: np.interp(down, np.arange(20), column), 0, pixels.astype(float))
    expected = np.apply_along_axis(lambda line: np.interp(across, np.arange(30), line), 1, lines)
    assert np.abs(resampled(pixels, (18, 45), (-2, 3.2), (1.3, 0.7)) - expected).max() < 2.5


def test_a_dim_photo_of_many_bits_stays_dim(tmp_path):
    images, boxes, labels = scenes(0, 3)
    deep = [pixels[..., 0].astype(np.uint16) * factor for pixels, factor in zip(images, (16, 4, 1), strict=True)]
    shallow = [np.rint(pixels * (255 / 4095)).astype(np.uint8) for pixels in deep]
    files = [tmp_path / f"{k}.png" for k in range(3)]
    for file, pixels in zip(files, deep, strict=True):
        Image.fromarray(pixels).save(file)
    found = []
    for photos in shallow, deep, files:
        fitted = distboost.HaarBoostDetector(n_estimators=8, random_state=0).fit(photos, boxes, labels)
        found.append([own.boxes.tolist() for own in fitted.predict(photos[1:], threshold=0)])
    assert found[0] == found[1] == found[2] and found[0][0]
