"""Making one image's channels, by following a list of steps.

A step reads a *stack* of planes and writes another, both in one flat int16 buffer. Each plane is followed by BLOCK
spare elements, so that a vector may run past the end of a line. Vectors run along the lines, which serves a digit and
a whole photo alike. All arithmetic is on integers, and beyond its edge an image repeats its outermost pixels.
docs/formats.md defines the steps.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.vectors import (
    BLOCK,
    absolute,
    convert,
    copy_blocks,
    load,
    maximum,
    minimum,
    reinterpret,
    repeat,
    store,
    where,
)

OPERATIONS = ("image", "convolve", "gradients", "normalise", "halve", "compress")
IMAGE, CONVOLVE, GRADIENTS, NORMALISE, HALVE, COMPRESS = range(6)
STEP = np.dtype(
    [
        *((field, np.int64) for field in ("operation", "source", "planes", "height", "width", "target", "made")),
        *((field, np.int64) for field in ("size", "stride", "shift", "gain", "offset", "weights", "output")),
    ]
)
"""A step that reads so many `planes` of `height` x `width` from `source`, and writes `made` planes at `target`.

`weights` is where its own begin among all weights, and `output` counts the elements of each plane that is a channel.
"""
TOGETHER = 4
"""Filters, and vectors of positions, that a convolution sums at a time."""
HALF, DOUBLE = BLOCK // 2, 2 * BLOCK


@inline
def _pad(buffer: np.ndarray, plane: int, height: int, width: int, margin: int, padded: np.ndarray) -> None:
    """Copy a plane to `padded`, with its edge repeated `margin` times on every side."""
    for i in range(height + 2 * margin):
        line, at = plane + min(max(i - margin, 0), height - 1) * width, i * (width + 2 * margin)
        store(padded, at, repeat(buffer[np.uint64(line)], BLOCK))
        copy_blocks(buffer, line, width, padded, at + margin)
        store(padded, at + margin + width, repeat(buffer[np.uint64(line + width - 1)], BLOCK))


@inline
def _convolve(step: Any, weights: np.ndarray, buffer: np.ndarray, scratch: np.ndarray, taps: np.ndarray) -> None:
    """Correlate with integer filters. Each phase of the stride is laid out flat, so that a tap is one offset."""
    size, stride, margin = step.size, step.stride, step.size // 2
    height, width = -(-step.height // stride), -(-step.width // stride)
    pitch, lines, count = width + (size - 1) // stride, height + (size - 1) // stride, step.planes * size * size
    phase, wide = lines * pitch + BLOCK, step.width + 2 * margin
    sums, padded = scratch[step.planes * stride * stride * phase :], scratch[len(scratch) // 2 :]
    for c in range(step.planes):
        plane = step.source + c * (step.height * step.width + BLOCK)
        _pad(buffer, plane, step.height, step.width, margin, padded if stride > 1 else scratch[c * phase :])
        for p in range(4 if stride > 1 else 0):
            for i in range(lines):
                for j in range(0, pitch, HALF):
                    pairs = reinterpret(load(padded, (2 * i + (p >> 1)) * wide + (p & 1) + 2 * j, BLOCK), np.int32)
                    store(scratch, (4 * c + p) * phase + i * pitch + j, convert(pairs, np.int16))
        for u in range(size):
            for v in range(size):
                own = (c * stride + u % stride) * stride + v % stride
                taps[(c * size + u) * size + v] = own * phase + u // stride * pitch + v // stride
    span = -(-height * pitch // DOUBLE) * DOUBLE
    for first in range(0, step.made, TOGETHER):
        at = step.weights + first * count
        for j in range(0, span, DOUBLE):
            a = b = c = d = repeat(np.int16(0), DOUBLE)
            for t in range(count):
                values = load(scratch, taps[t] + j, DOUBLE)
                a += values * weights[np.uint64(at + t * TOGETHER)]
                b += values * weights[np.uint64(at + t * TOGETHER + 1)]
                c += values * weights[np.uint64(at + t * TOGETHER + 2)]
                d += values * weights[np.uint64(at + t * TOGETHER + 3)]
            for k, total in enumerate((a, b, c, d)):
                shifted = (total >> step.shift) + step.offset
                store(sums, k * span + j, minimum(absolute(maximum(shifted, -255 * step.gain)), 255))
        for k in range(min(TOGETHER, step.made - first)):
            for i in range(height):
                target = step.target + (first + k) * (height * width + BLOCK) + i * width
                copy_blocks(sums, k * span + i * pitch, width, buffer, target)


@inline
def _gradients(step: Any, buffer: np.ndarray, padded: np.ndarray) -> None:
    """Split each plane's Sobel gradient between the two nearest of eight directions, and add its two curvatures."""
    height, width, pitch, plane = step.height, step.width, step.width + 2, step.height * step.width + BLOCK
    for c in range(step.planes):
        _pad(buffer, step.source + c * plane, height, width, 1, padded)
        for i in range(height):
            for j in range(0, width, BLOCK):
                here, at = (i + 1) * pitch + j + 1, step.target + 10 * c * plane + i * width + j
                centre = load(padded, here, BLOCK)
                west, east = load(padded, here - 1, BLOCK), load(padded, here + 1, BLOCK)
                north, south = load(padded, here - pitch, BLOCK), load(padded, here + pitch, BLOCK)
                falling = load(padded, here + pitch + 1, BLOCK) - load(padded, here - pitch - 1, BLOCK)
                rising = load(padded, here - pitch + 1, BLOCK) - load(padded, here + pitch - 1, BLOCK)
                dx, dy = (east - west) * 2 + falling + rising >> 2, (south - north) * 2 + falling - rising >> 2
                both = minimum(absolute(dx), absolute(dy))
                store(buffer, at, where(dx > 0, dx - both, 0))
                store(buffer, at + plane, where(dx < 0, absolute(dx) - both, 0))
                store(buffer, at + 2 * plane, where(dy > 0, dy - both, 0))
                store(buffer, at + 3 * plane, where(dy < 0, absolute(dy) - both, 0))
                store(buffer, at + 4 * plane, where((dx > 0) & (dy > 0), both, 0))
                store(buffer, at + 5 * plane, where((dx > 0) & (dy < 0), both, 0))
                store(buffer, at + 6 * plane, where((dx < 0) & (dy > 0), both, 0))
                store(buffer, at + 7 * plane, where((dx < 0) & (dy < 0), both, 0))
                store(buffer, at + 8 * plane, absolute(centre * 2 - west - east) >> 1)
                store(buffer, at + 9 * plane, absolute(centre * 2 - north - south) >> 1)


@inline
def _normalise(step: Any, buffer: np.ndarray, scratch: np.ndarray) -> None:
    """Divide the planes by the local mean of their sum. A float32 quotient of such integers rounds down exactly."""
    height, width, size, pitch = step.height, step.width, step.size, step.width + step.size - 1
    plane, factors, padded = height * width + BLOCK, scratch, scratch[len(scratch) // 2 :]
    for j in range(0, height * width, BLOCK):
        total = repeat(np.int16(0), BLOCK)
        for c in range(step.planes):
            total += load(buffer, step.source + c * plane + j, BLOCK)
        store(factors, j, minimum(total, 32767 // size))
    _pad(factors, 0, height, width, size // 2, padded)
    for j in range(0, height * pitch, BLOCK):  # sums down the window
        total = load(padded, j, BLOCK)
        for u in range(1, size):
            total += load(padded, j + u * pitch, BLOCK)
        store(factors, j, total)
    for i in range(height):
        for j in range(0, width, BLOCK):
            box = repeat(np.int32(step.offset * size * size), BLOCK)
            for v in range(size):
                box += convert(load(factors, i * pitch + j + v, BLOCK), np.int32)
            factor = repeat(np.float32(step.gain * 512 * size * size), BLOCK) / convert(box, np.float32)
            store(padded, i * width + j, convert(minimum(convert(factor, np.int32), 32767), np.int16))
    for c in range(step.planes):
        for j in range(0, height * width, BLOCK):
            values = convert(load(buffer, step.source + c * plane + j, BLOCK) << 7, np.int32)
            scaled = convert(values * convert(load(padded, j, BLOCK), np.int32) >> 16, np.int16)
            store(buffer, step.target + c * plane + j, minimum(scaled, 255))


@inline
def _halve(step: Any, buffer: np.ndarray) -> None:
    """Sum each square of four elements, and shift the sum down."""
    height, width, across = step.height, step.width, (step.width + 1) // 2
    for c in range(step.planes):
        source = step.source + c * (height * width + BLOCK)
        target = step.target + c * ((height + 1) // 2 * across + BLOCK)
        for i in range(0, height, 2):
            upper, lower, at = source + i * width, source + min(i + 1, height - 1) * width, target + i // 2 * across
            for j in range(0, width, BLOCK):
                pairs = reinterpret(load(buffer, upper + j, BLOCK) + load(buffer, lower + j, BLOCK), np.int32)
                store(buffer, at + j // 2, minimum(convert(pairs + (pairs >> 16), np.int16) >> step.shift, 255))
            if width & 1:
                last = buffer[np.uint64(upper + width - 1)] + buffer[np.uint64(lower + width - 1)]
                buffer[np.uint64(at + across - 1)] = min(2 * last >> step.shift, 255)


@inline
def _compress(step: Any, buffer: np.ndarray) -> None:
    """Apply three straight lines that follow 16 times the square root."""
    for j in range(0, step.planes * (step.height * step.width + BLOCK), BLOCK):
        value = load(buffer, step.source + j, BLOCK)
        store(buffer, step.target + j, minimum(minimum(value * 8, value * 2 + 36), (value >> 1) + 128))


@inline
def _split_colours(step: Any, image: np.ndarray, buffer: np.ndarray) -> None:
    size = step.height * step.width
    if step.made == 1:
        for p in range(size):
            buffer[p] = image[p]
        return
    red, green, blue = buffer, buffer[size + BLOCK :], buffer[2 * (size + BLOCK) :]
    for p in range(size):
        red[p], green[p], blue[p] = image[3 * p], image[3 * p + 1], image[3 * p + 2]


@kernel
def make_channels(image: np.ndarray, steps: np.ndarray, weights: np.ndarray, space: Any, out: np.ndarray) -> None:
    """Follow the STEPs on a flat uint8 `image`, and write its channels one after another into flat uint8 `out`.

    `space` is the int16 buffer, as much int16 scratch as `Channels` asks for, and an int64 for each weight. `out` needs
    BLOCK spare elements.
    """
    (buffer, scratch, taps), at = space, 0
    for step in steps:
        if step.operation == IMAGE:
            _split_colours(step, image, buffer)
        elif step.operation == CONVOLVE:
            _convolve(step, weights, buffer, scratch, taps)
        elif step.operation == GRADIENTS:
            _gradients(step, buffer, scratch)
        elif step.operation == NORMALISE:
            _normalise(step, buffer, scratch)
        elif step.operation == HALVE:
            _halve(step, buffer)
        elif step.operation == COMPRESS:
            _compress(step, buffer)
        for c in range(step.made if step.output else 0):
            copy_blocks(buffer, step.target + c * (step.output + BLOCK), step.output, out, at)
            at += step.output
