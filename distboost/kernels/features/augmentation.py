"""Added images: copies of the training images, each read through a random warp of its own.

A warp is given by its *knots*, float32 (2, KNOTS, KNOTS): how far down and across the pixels are fetched from, on an
even grid that spans the image. It is linear between them. Pixels are blended from their four neighbours in integers, so
a warp that moves by whole pixels copies them exactly. Beyond its edge an image repeats its outermost pixels.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.random import AUGMENTATION, scramble, stream, uniform
from distboost.kernels.vectors import convert, load, maximum, minimum, repeat, store

KNOTS = 4
FRACTION_BITS = 4
STEPS = 2**FRACTION_BITS
"""Positions are rounded to so many steps a pixel. The four shares of a blend then sum to 256."""
LANES, PIXEL = 16, 4
"""The elements of a vector of positions, and of one that holds a pixel's colours."""
COLUMNS = np.arange(LANES, dtype=np.float32)


@inline
def _signed(state: int, number: int) -> float:
    return 2 * uniform(state, number) - 1


@inline
def _draw_knots(state: int, limits: Any, height: int, width: int, knots: np.ndarray) -> None:
    """Draw a warp. With no other limit than the shift it moves by whole pixels; else most of its shifts are small."""
    most_shift, most_stretch, most_bend, most_turn = limits
    turn = most_turn * _signed(state, 0)
    for axis in range(2):
        own, side = scramble(state, 1 + axis), width if axis else height
        shift, stretch = most_shift * side * _signed(own, 0), most_stretch * _signed(own, 1)
        if most_stretch or most_bend or most_turn:
            shift *= uniform(own, 2)
        else:
            shift = np.floor(shift + 0.5)
        for u in range(KNOTS):
            for v in range(KNOTS):
                y, x = (u / (KNOTS - 1) - 0.5) * height, (v / (KNOTS - 1) - 0.5) * width
                linear = stretch * x + turn * y if axis else stretch * y - turn * x
                knots[axis, u, v] = shift + linear + most_bend * side * _signed(own, 3 + u * KNOTS + v)


@kernel
def draw_warps(seed: int, numbers: np.ndarray, limits: tuple[float, ...], height: int, width: int) -> np.ndarray:
    """Give the knots of the warp of each number.

    `limits` are the largest shift, stretch and bend, as shares of the image's side, and the largest turn in radians.
    """
    knots = np.empty((len(numbers), 2, KNOTS, KNOTS), np.float32)
    for row in range(len(numbers)):
        _draw_knots(stream(seed, AUGMENTATION, numbers[row]), limits, height, width, knots[row])
    return knots


@inline
def _interpolate_across(knots: np.ndarray, width: int, mirror: bool, lines: np.ndarray) -> None:
    """Fill `lines` (2, KNOTS, padded width), for each line of knots, with the move down and the column to fetch."""
    for j in range(0, width, LANES):
        columns = load(COLUMNS, 0, LANES) + j
        columns = columns * -1.0 + (width - 1) if mirror else columns
        position = (columns + 0.5) * ((KNOTS - 1) / width)
        for axis in range(2):
            for u in range(KNOTS):
                line = columns * axis + knots[axis, u, 0]
                for v in range(KNOTS - 1):
                    line += minimum(maximum(position - v, 0.0), 1.0) * (knots[axis, u, v + 1] - knots[axis, u, v])
                store(lines, (axis * KNOTS + u) * lines.shape[2] + j, line)


@inline
def _locate(lines: np.ndarray, axis: int, i: int, j: int, shape: Any) -> Any:
    """Give the positions on one axis, in STEPS, from which a vector of pixels from (i, j) on is fetched."""
    position = (i + 0.5) * (KNOTS - 1) / shape[0]
    at = (axis * KNOTS + int(position)) * lines.shape[2] + j
    above, below = load(lines, at, LANES), load(lines, at + lines.shape[2], LANES)
    exact = above + (below - above) * (position - int(position)) + (0 if axis else i)
    return convert(minimum(maximum(exact, 0.0), shape[axis] - 1) * STEPS + 0.5, np.int32)


@inline
def _find_neighbours(lines: np.ndarray, shape: Any, offsets: np.ndarray, shares: np.ndarray) -> None:
    """Fill each pixel's `offsets`, of its upper left neighbour, and int16 `shares` (4, pixels) of all four."""
    height, width, colours = shape
    for i in range(height):
        for j in range(0, width, LANES):
            y, x = _locate(lines, 0, i, j, shape), _locate(lines, 1, i, j, shape)
            store(offsets, i * width + j, ((y >> FRACTION_BITS) * width + (x >> FRACTION_BITS)) * colours)
            lower, right = convert(y & STEPS - 1, np.int16), convert(x & STEPS - 1, np.int16)
            upper, left = lower * -1 + STEPS, right * -1 + STEPS
            for k, share in enumerate((upper * left, upper * right, lower * left, lower * right)):
                store(shares, k * shares.shape[1] + i * width + j, share)


@kernel
def warp(images: np.ndarray, knots: np.ndarray, mirror: bool, copies: np.ndarray) -> None:
    """Fill `copies` from uint8 `images` (n, h, w, colours), each by its `knots`, and then mirrored if asked."""
    n, height, width, colours = images.shape
    pixels, pitch, size = height * width, width * colours, height * width * colours
    given, made = images.reshape(n, size), copies.reshape(n, size)
    lines = np.empty((2, KNOTS, width + LANES), np.float32)
    offsets, shares = np.empty(pixels + LANES, np.int32), np.empty((4, pixels + LANES), np.int16)
    source, target = np.zeros(size + pitch + 2 * PIXEL, np.uint8), np.empty(size + PIXEL, np.uint8)
    for row in range(n):
        _interpolate_across(knots[row], width, mirror, lines)
        _find_neighbours(lines, (height, width, colours), offsets, shares)
        for p in range(size):
            source[p] = given[row, p]
        for p in range(pixels):  # each vector reaches into the next pixels, which are written after it
            blend = repeat(np.int16(STEPS * STEPS // 2), PIXEL)
            for k, apart in enumerate((0, colours, pitch, pitch + colours)):
                blend += convert(load(source, offsets[p] + apart, PIXEL), np.int16) * shares[k, p]
            store(target, p * colours, convert(blend >> 2 * FRACTION_BITS, np.uint8))
        for p in range(size):
            made[row, p] = target[p]
