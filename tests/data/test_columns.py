import datetime
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import distboost
from distboost.data import memory
from distboost.data.columns import fit_columns, to_columns
from distboost.data.options import Source
from distboost.data.sources import read_dataset
from distboost.types.dataset import TableSchema

NAN = np.nan
COLUMNS = {
    "size": [1.5, None, 3, -4],
    "count": [1, 2, None, 2],
    "colour": ["red", " blue", "red", "?"],
    "tie": ["b", "a", None, "c"],
    "flag": [True, False, None, True],
    "day": [datetime.date(1970, 1, 2), None, datetime.date(1969, 12, 31), datetime.date(2024, 2, 29)],
}
ROWS = [[1.5, 1, 0, 1, 1, 1], [NAN, 2, 1, 0, 0, NAN], [3, NAN, 0, NAN, NAN, -1], [-4, 2, NAN, 2, 1, 19782]]
CATEGORIES = (None, None, ("red", "blue"), ("a", "b", "c"), None, None)


def same(x, rows):
    return x.dtype == np.float64 and x.flags.c_contiguous and np.array_equal(x, rows, equal_nan=True)


def column(*cells):
    return np.array(cells, object)[:, None]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes().astype({"day": "datetime64[ns]", "tie": "category"}),
        lambda columns: pd.DataFrame(columns).assign(
            day=pd.to_datetime(columns["day"], utc=True).tz_convert("Etc/GMT-9")
        ),
        lambda columns: pl.DataFrame(columns).cast({"tie": pl.Categorical, "day": pl.Datetime}),
        lambda columns: np.array(list(columns.values()), object).T,
    ],
)
def test_one_set_of_rules_for_frames_and_arrays(make):
    x, schema, _ = fit_columns(make(COLUMNS), "X")
    assert same(x, ROWS) and (schema.categories, schema.dates) == (CATEGORIES, (5,))
    assert same(to_columns(make(COLUMNS), schema, "X"), ROWS) and same(to_columns(x, schema, "X"), ROWS)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_and_for_files(name):
    frame = pd.DataFrame(COLUMNS).assign(label=[0, 1, 0, 1])
    frame.to_csv(name, index=False) if name == "t.csv" else frame.to_parquet(name)
    dataset = read_dataset(Source(name, holdout=0))
    assert same(dataset.train.x, ROWS) and dataset.schema == fit_columns(frame.drop(columns="label"), "X")[1]


def test_later_frames_go_by_name(refused):
    schema = fit_columns(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "X")[1]
    for kind in (pd.DataFrame, pl.DataFrame):
        assert same(to_columns(kind({"B": ["y", "new"], "c": [0, 0], "a": [5, 6]}), schema, "X"), [[5, 1], [6, NAN]])
    assert same(to_columns(pd.DataFrame({"a": [1], "b": [NAN]}), schema, "X"), [[1, NAN]])
    refused(lambda: to_columns(pd.DataFrame({"a": [1]}), schema, "X"), "no column 'b'")
    refused(lambda: to_columns(pd.DataFrame({"a": pd.to_datetime([0]), "b": ["x"]}), schema, "X"), "'1970-01-01")
    refused(lambda: to_columns([[1, 2]], schema, "X"), "row 1, column 'b' is no category's code")
    refused(lambda: to_columns([[1]], schema, "X"), "2 columns")


def test_numbers_that_are_declared_categories():
    x, schema, notes = fit_columns(pd.DataFrame({"zip": pd.Categorical([30, 4, 4])}), "X")
    assert same(x, [[1], [0], [0]]) and schema.categories == (("4", "30"),) and not notes
    assert same(to_columns(pd.DataFrame({"zip": [30.0, NAN, 0]}), schema, "X"), [[1], [NAN], [NAN]])
    assert same(to_columns(pd.DataFrame({"zip": ["30.0"]}), schema, "X"), [[1]])


def test_rare_categories_count_as_missing():
    x, schema, notes = fit_columns(column(*[f"c{i:03}" for i in range(300)] * 3, "c299"), "X")
    assert schema.categories[0] == ("c299", *(f"c{i:03}" for i in range(254)))
    assert np.isnan(x).sum() == 135 and "the rarest 45, in 135 rows" in notes[0]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([*range(100), "oops", 5, "n.a."], ["'oops' (row 101), 'n.a.' (row 103)"]),
        ([0, 1, 0, "one"], ["'one' (row 4)"]),
        ([*range(20), *["unknown"] * 30], ["'unknown' (row 21)"]),
        (["12%", "5%", "7%"], ["plain numbers", "'12%' (row 1)"]),
        ([f"{i}.5 kg" for i in range(20)], ["plain numbers", "'0.5 kg' (row 1)"]),
        ([1, "inf"], ["row 2, column 1 is infinity"]),
        ([1, -np.inf], ["row 2, column 1 is infinity"]),
        (["2024-01-01", "2024-01-02", "soon"], ["dates", "'soon' (row 3)"]),
        (["2024-01-01", "2024-02-30"], ["'2024-02-30' (row 2)"]),
        (["01/02/2024", "03/04/2024"], ["'01/02/2024'", "the day or the month"]),
        (["13/02/2024", "02/13/2024"], ["the day or the month"]),
        ([f"name {i}" for i in range(20)], ["no columns to learn from"]),
        ([{}, {}], ["numbers, text or dates"]),
    ],
)
def test_columns_that_are_refused(cells, words, refused):
    refused(lambda: fit_columns(column(*cells), "X"), "X: ", *words)


def test_none_is_missing_only_among_numbers():
    assert fit_columns(column(*["none"] * 30, "low", "high"), "X")[1].categories == (("none", "high", "low"),)
    assert same(fit_columns(column("none", "na", "3"), "X")[0], [[NAN], [NAN], [3]])


def test_names_are_left_out_in_place():
    x, schema, notes = fit_columns(pd.DataFrame({"name": [f"Person {i}" for i in range(20)], "age": range(20)}), "X")
    assert np.isnan(x[:, 0]).all() and schema.categories == ((), None) and "left out column 'name'" in notes[0]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        *((text, 0) for text in ("2024-03-15", "2024/3/15", "15.03.2024", "3/15/24", "15 Mar 2024", "March 15, 2024")),
        *((text, 0.75) for text in ("2024-03-15T18:00:00Z", "3/15/2024 6:00 PM", "2024-03-15 20:00:00.000+02:00")),
        ("15-Mar-24 12:00 am", 0),
    ],
)
def test_dates_as_people_write_them(text, days):
    assert same(fit_columns(column(text), "X")[0], [[19797 + days]])


def test_a_note_names_the_columns_of_dates():
    days = ["2024-01-01", "2024-01-02"]
    assert "read column 'in' as dates" in fit_columns(pd.DataFrame({"in": days}), "X")[2][0]
    assert "read columns 'in', 'out' as dates" in fit_columns(pd.DataFrame({"in": days, "out": days}), "X")[2][0]


def test_the_order_of_dates_is_settled_once(refused):
    x, schema, _ = fit_columns(np.array([["01/02/1970", "01/13/1970"]]), "X")
    assert same(x, [[1, 12]]) and same(to_columns([["02/01/1970", "1970-01-03"]], schema, "X"), [[31, 2]])
    refused(lambda: to_columns([["13/01/1970", ""]], schema, "X"), "month first", "'13/01/1970' (row 1)")
    refused(lambda: to_columns([["02/01/1970"]], TableSchema(1, dates=(0,)), "X"), "the day or the month")


def test_sparse_and_masked_arrays(refused, monkeypatch):
    assert same(fit_columns(scipy.sparse.csc_array(np.eye(2, dtype=int)), "X")[0], np.eye(2))
    assert same(fit_columns(np.ma.masked_equal([[1, 2]], 2), "X")[0], [[1, NAN]])
    monkeypatch.setattr(memory, "free_memory", lambda: 1 << 20)
    refused(lambda: fit_columns(scipy.sparse.csr_matrix((1000, 1000)), "X"), "sparse matrix", "memory")


def test_numbers_are_not_copied_and_need_no_reader():
    code = """import sys, numpy as np
from distboost.data.columns import fit_columns, to_columns
x = np.eye(3)
assert to_columns(x, fit_columns(x, "X")[1], "X") is x and not {"pyarrow", "pandas", "clevercsv"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(distboost.__file__).parents[1])
