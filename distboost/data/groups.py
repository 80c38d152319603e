"""Rows that belong together, and must stay on one side of a split."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from distboost.data.readers.parts import Part
from distboost.types.errors import DistboostError


def with_picture_groups(part: Part, pattern: str) -> Part:
    """Give each picture its key: the pattern's first group, or else its match, in the file's name.

    A pattern with a slash is searched for in the path from the class's folder on. For any other, numbers that start
    again in each class's folder, as GTSRB's tracks do, are keys only within their class.
    """
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise DistboostError(f"--group {pattern!r} is not a regular expression: {error}") from error
    depth = len(PurePath(part.name).parts)
    folders, keys = [], []
    for file in part.files:
        steps = PurePath(file).parts[depth:]
        match = expression.search("/".join(steps) if "/" in pattern else steps[-1])
        if not (key := match and match[min(1, expression.groups)]):
            raise DistboostError(f"{file}: --group {pattern!r} finds nothing in this name")
        folders.append(steps[0])
        keys.append(key)
    if "/" in pattern or not _restarts(folders, keys):
        return replace(part, groups=np.array(keys))
    note = (
        f"{part.name}: the numbers that --group finds start again in each class's folder, so each class has groups of "
        "its own. A pattern with a slash, such as '/(\\d+)_', keeps a number together across classes."
    )
    qualified = [f"{folder}/{key}" for folder, key in zip(folders, keys, strict=True)]
    return replace(part, groups=np.array(qualified)).noting(note)


def _restarts(folders: list[str], keys: list[str]) -> bool:
    """Tell whether the keys are numbers, and most folders count them from the same 0 or 1."""
    if not all(key.isdecimal() for key in keys):
        return False
    lowest: dict[str, int] = {}
    for folder, number in zip(folders, map(int, keys), strict=True):
        lowest[folder] = min(number, lowest.get(folder, number))
    [(start, count)] = Counter(lowest.values()).most_common(1)
    return start <= 1 and 2 * count > len(lowest)
