import numpy as np
import pytest
from PIL import Image

from distboost.data.images import fit_schema, to_pixels
from distboost.types.dataset import ImageSchema


def image(values, dtype):
    return np.array([[values]], dtype)


@pytest.mark.parametrize(
    ("values", "dtype", "white", "expected"),
    [
        ([0, 1], "u1", 255, [0, 1]),
        ([0, 200], "i8", 255, [0, 200]),
        ([0, 1], "?", 1, [0, 255]),
        ([0.2, 1.0001], "f4", 1, [51, 255]),
        ([0.6, 254.4], "f8", 255, [1, 254]),
        ([1023, 4000], "u2", 4095, [64, 249]),
        ([257, 65535], "i4", 65535, [1, 255]),
    ],
)
def test_the_scale_rule(values, dtype, white, expected):
    schema = fit_schema(image(values, dtype), "X")
    result = to_pixels(image(values, dtype), schema, "X")
    assert schema.white == white and result.dtype == np.uint8 and result.ravel().tolist() == expected


@pytest.mark.parametrize("values", [[-1, 1], [0.5, 2.8], [0, np.nan]])
def test_training_data_on_no_known_scale(values, refused):
    refused(lambda: fit_schema(image(values, float), "X"), "X: ")


@pytest.mark.parametrize(
    ("values", "dtype", "white"),
    [([0, 200], "u1", 1), ([0, 256], "i2", 255), ([-1, 9], "i1", 255), ([0, 0.9], "f4", 255), ([0, 9], "u1", 65535)],
)
def test_data_on_another_scale(values, dtype, white, refused):
    refused(lambda: to_pixels(image(values, dtype), ImageSchema((1, 2), white), "X"), f"0..{white}")


def test_ready_pixels_are_not_copied(x):
    assert to_pixels(x, ImageSchema((6, 5)), "X") is x
    assert to_pixels(x[::2], ImageSchema((6, 5)), "X").flags.c_contiguous
    assert to_pixels(x[:0] / 255, ImageSchema((6, 5), 1), "X").shape == (0, 6, 5)


def test_luminance_is_pillows():
    colour = np.random.default_rng(0).integers(0, 256, (1, 99, 99, 3), np.uint8)
    assert np.array_equal(to_pixels(colour, ImageSchema((99, 99)), "X")[0], Image.fromarray(colour[0]).convert("L"))


def test_background(x):
    mixed = np.concatenate([x, 255 - x[:1]])
    assert [fit_schema(images, "X").background for images in (x, 255 - x, mixed)] == ["dark", "light", None]


@pytest.mark.parametrize(("scale", "dtype", "hot"), [(1 / 255, "f4", 999), (1 / 255, "f4", 9), (4, "u2", 65535)])
def test_a_hot_pixel_does_not_set_the_scale(x, scale, dtype, hot, refused):
    values = (x * float(scale)).astype(dtype)
    values[7, 2, 3] = hot
    refused(lambda: fit_schema(values, "X"), f"the pixel at [2, 3] of image 7 is {hot}")


def test_a_long_tail_is_not_a_hot_pixel():
    assert fit_schema(np.random.default_rng(0).lognormal(3, 1.8, (99, 9, 9)).astype("u2"), "X").white > 4095


def test_what_a_scaler_leaves_outside_the_range_is_clipped(x, refused):
    values, schema = x / 255, ImageSchema((6, 5), 1)
    values[0, 1, 1:4] = -0.1, 1.02, 85
    assert to_pixels(values, schema, "X")[0, 1, 1:4].tolist() == [0, 255, 255]
    for other in (x * 1.0, x / 127.5 - 1, (x - x.mean()) / x.std()):
        refused(lambda other=other: to_pixels(other, schema, "X"), "0..1")


def test_colour_is_kept_unless_it_is_grey_or_dropped(x):
    grey, colour = np.stack([x] * 3, -1), np.stack([x, x // 2, x // 3], -1)
    assert not fit_schema(grey, "X").colour and not fit_schema(colour, "X", grey=True).colour
    for form in (colour, np.moveaxis(colour, 3, 1), colour / 255, np.concatenate([colour, colour[..., :1] | 255], 3)):
        schema = fit_schema(form, "X")
        assert schema.colour and schema.background == "dark" and np.array_equal(to_pixels(form, schema, "X"), colour)
    schema = fit_schema(colour, "X")
    assert to_pixels(colour, schema, "X") is colour
    for form in (x, x[..., None], x.reshape(30, -1)):
        assert np.array_equal(to_pixels(form, schema, "X"), grey)
