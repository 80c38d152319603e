import numpy as np
import pandas as pd
import pytest

from distboost.data.options import Source
from distboost.data.sources import read_dataset


def leaks(frame, header=True):
    frame.to_csv("t.csv", index=False, header=header)
    notes = read_dataset(Source("t.csv", label="first", holdout=0, header=header)).notes
    return [note for note in notes if "gives the label away" in note]


def table(y, **columns):
    return pd.DataFrame({"label": y, "noise": np.random.default_rng(0).normal(size=len(y)), **columns})


@pytest.mark.parametrize("values", [["no", "yes", "maybe"], [7.5, -1, 0], [np.nan, 2, 3]])
def test_the_label_under_another_name_is_noted(values):
    y = np.arange(60) % 3
    frame = table(y, alive=np.take(values, y))
    (note,) = leaks(frame)
    assert "column 'alive'" in note and "--drop" in note
    assert "column 3 " in leaks(frame, header=False)[0]


def test_ids_constants_and_strong_columns_are_not():
    y = np.arange(1000) % 2
    nearly = np.where(np.arange(1000) == 501, 0, y)
    assert not leaks(table(y, id=range(1000), name=[f"P{i}" for i in range(1000)], same=1, empty=np.nan, nearly=nearly))


@pytest.mark.parametrize("y", [np.arange(12) % 2, np.arange(500) < 3], ids=["tiny table", "rare class"])
def test_a_match_in_few_rows_may_be_chance(y):
    assert not leaks(table(y, alive=y))
