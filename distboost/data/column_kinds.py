"""Deciding whether each column of a training table holds numbers, dates, categories, or nothing to learn from."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from distboost.data.cells import AMOUNT, MISSING_NUMBERS, Cells, Coded, cell_number, listed, plain_number
from distboost.data.dates import ORDER_WORDS, date_fields, settle_order
from distboost.data.labels import alike, looks
from distboost.types.dataset import MAX_CATEGORIES, TableSchema, count_codes
from distboost.types.errors import DistboostError

STRAY_SHARE, STRAY_CELLS = 0.1, 3  # so few words among numbers are slips, and not categories
STRAY_WORDS, MANY_VALUES = 6, 12  # and so are so few different words among so many different numbers
FEW_NAMES = 10  # up to so many different texts are categories, even if none comes twice
WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s(\D{1,8})")  # 12.5 kg

Kind = Literal["numbers", "dates", "categories", "names"]


def fit_table(
    blocks: Sequence[Cells], names: Sequence[str] | None, source: str, training: np.ndarray | None = None
) -> tuple[TableSchema, list[str]]:
    """Find a table's schema, and notes on it. Categories are those of the rows in the mask `training`.

    A column that is left out stays in the schema, with no categories: all of its cells count as missing.
    """
    width = blocks[0].numbers.shape[1]
    categories: dict[int, tuple[str, ...]] = {}
    dates = {column for block in blocks for column in block.dates}
    notes: list[str] = []
    date_texts: list[str] = []
    for index in sorted({column for block in blocks for column in block.text}):
        column = Coded.join([block.spelled(index) for block in blocks])
        name = blocks[0].column_name(names, index)
        kind = _kind(_tally(column.values, column.counts), column.categorical, blocks[0].decimal)
        if kind == "dates":
            dates.add(index)
            date_texts += filter(None, column.values)
        elif kind == "names":
            categories[index] = ()
            notes.append(
                f"{source}: left out column {name}: nearly every row has text of its own, as names and IDs do."
            )
        elif kind == "categories":
            counts = column.counts if training is None else count_codes(column.codes[training], len(column.values))
            categories[index], remarks = _categories(_tally(column.values, counts), column.categorical)
            notes += [f"{source}: column {name} {remark}." for remark in remarks]
    if sum(not kept for kept in categories.values()) == width:
        raise DistboostError(f"{source}: has no columns to learn from, only names, IDs or free text")
    date_names = [blocks[0].column_name(names, index) for index in sorted(dates)]
    dated = f"column{'s' * (len(dates) > 1)} {', '.join(date_names)}"
    order = settle_order(date_texts, f"{source}: {dated}")
    if dates:
        notes.append(f"{source}: read {dated} as dates{ORDER_WORDS[order]}, in days since 1970.")
    schema = TableSchema(
        width,
        None if names is None else tuple(names),
        categories=tuple(map(categories.get, range(width))) if categories else None,
        dates=tuple(sorted(dates)),
        date_order=order,
    )
    return schema, notes


def _tally(values: Sequence[str | None], counts: np.ndarray) -> Counter[str]:
    """Count the cells that hold each text."""
    tally: Counter[str] = Counter()
    for value, count in zip(values, counts.tolist(), strict=True):
        if value is not None and count:
            tally[value] += count
    return tally


def _kind(tally: Counter[str], categorical: bool, decimal: str) -> Kind:
    """Judge a column by its text. Any strays among numbers or dates are named when it is converted."""
    if categorical:
        return "categories"
    if all(cell_number(text, decimal) is not None for text in tally):
        return "numbers"
    tally = Counter({text: count for text, count in tally.items() if text.lower() not in MISSING_NUMBERS})
    if _but_for_strays(tally, {text for text in tally if _is_amount(text, decimal)}):
        return "numbers"
    if len(tally) > MANY_VALUES and _share_a_unit(tally):
        return "numbers"
    if _but_for_strays(tally, set(filter(date_fields, tally))):
        return "dates"
    return "names" if len(tally) > max(FEW_NAMES, tally.total() / 2) else "categories"


def _is_amount(text: str, decimal: str = ".") -> bool:
    number = plain_number(text, decimal)
    return bool(AMOUNT.fullmatch(text)) if number is None else math.isfinite(number)


def _share_a_unit(tally: Counter[str]) -> bool:
    """Tell whether every text is a number with the same unit after it."""
    units = {match and match[1] for match in map(WITH_UNIT.fullmatch, tally)}
    return len(units) == 1 and None not in units


def _but_for_strays(tally: Counter[str], fitting: set[str]) -> bool:
    """Tell whether a column holds only the `fitting` texts, but for a few cells or a few different words."""
    strays = sum(count for text, count in tally.items() if text not in fitting)
    few_cells = 2 * strays < tally.total() and strays <= max(STRAY_CELLS, STRAY_SHARE * tally.total())
    return few_cells or (len(tally) - len(fitting) <= STRAY_WORDS and len(fitting) > MANY_VALUES)


def _categories(tally: Counter[str], categorical: bool) -> tuple[tuple[str, ...], list[str]]:
    """Rank the categories by falling count and then by name, and remark on anything doubtful."""
    ranked = sorted(tally, key=lambda text: (-tally[text], text))
    kept, rare = tuple(ranked[:MAX_CATEGORIES]), ranked[MAX_CATEGORIES:]
    remarks = [f"has {listed(twins)}, which look alike but are separate categories" for twins in alike(kept, looks)[:3]]
    if not kept:
        remarks.append("has no values in the training rows, and is left out")
    if rare:
        rows = sum(tally[text] for text in rare)
        remarks.append(f"has {len(ranked):,} categories; the rarest {len(rare):,}, in {rows:,} rows, count as missing")
    if not categorical and any(map(_is_amount, kept)):
        words = [text for text in ranked if not _is_amount(text)]
        remarks.append(f"has words among its numbers ({listed(words)}), so all are read as categories")
    return kept, remarks
