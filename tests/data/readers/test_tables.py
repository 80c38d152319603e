from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from distboost.data.readers import tables
from distboost.data.sources import Source, read_dataset, read_test

CLEAN = "id,width,mass,label\na,1.5,-2,Café\nb,3,400,big one\nc,0.25,7,Café\nd,8,9,big one\n"
ROWS = [[1.5, -2], [3, 400], [0.25, 7], [8, 9]]


def read(text, **options):
    Path("t.CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_dataset(Source("t.CSV", **{"holdout": 0, "drop": ("id",)} | options))


@pytest.mark.parametrize("block", [10, 1 << 22])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("label", "LABEL "),
        CLEAN.replace(",", ", ").replace("big one", '"big one"'),
        CLEAN.replace("\n", ",\n") + ",,,,\n\n",
        "Survey, 2024\n\nBy: me,,,\n" + CLEAN.replace("\nc", "\n   \n,,,\nc"),
        CLEAN.replace("400", "4e2").replace("-", "−").replace("Café", "Cafe\u0301", 1),
        CLEAN.replace("\nb,", '\n"b,\nand more than a block of it",'),
    ],
)
def test_tables_as_people_save_them(text, block, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK", block)
    dataset = read(text)
    assert dataset.train.x.tolist() == ROWS and dataset.train.y.tolist() == [0, 1, 0, 1]
    assert dataset.classes == ("Café", "big one") and dataset.schema.columns == ("width", "mass")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("7", ""), ["row 4, column 'mass' is empty"]),
        (CLEAN.replace("7", "NaN"), ["row 4, column 'mass'", "NaN"]),
        (CLEAN.replace(",", ";").replace("0.25", "0,25"), ["row 4, column 'width'", "0,25"]),
        (CLEAN + "Total,1,2,\n", ["row 6, column 'label' is empty"]),
        (CLEAN + "e,1\n", ["row 6 has 2 cells"]),
        (CLEAN.replace("7,Café", '7,"Café'), ["quote"]),
        (CLEAN.replace("label", "kind"), ["--label", "'kind'"]),
        (CLEAN.replace("id", "key"), ["'id'", "--drop"]),
        (CLEAN.replace("mass", "width"), ["2 columns are named 'width'"]),
        ("5,0,3\n1,0,9\n", ["needs a header"]),
        (CLEAN.splitlines()[0], ["no rows"]),
        (CLEAN.encode("cp1252"), ["UTF-8"]),
    ],
)
def test_faults_are_named(text, words, refused, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK", 20)
    refused(lambda: read(text), "t.CSV", *words)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("1 10 2 1.0", (1, 2, 10)), ("1 0.5", (0.5, 1.0)), ("007 7", ("007", "7")), ("猫 =1+1 3", ("3", "=1+1", "猫"))],
)
def test_the_type_of_labels(labels, classes):
    assert repr(read("id,a,label\n" + "".join(f"0,0,{label}\n" for label in labels.split())).classes) == repr(classes)


def test_doubtful_labels_and_an_index_column_are_noted():
    notes = " ".join(read(CLEAN.replace("id", "").replace("7,Café", "7,CAFÉ"), drop=()).notes)
    assert "left out 'column 1, with no name'" in notes and "'CAFÉ', 'Café' look alike" in notes


def test_test_columns_are_matched_by_name(refused):
    dataset = read(CLEAN)
    frame = pd.DataFrame({"Mass": [5], "other": ["x"], "label": pd.Categorical(["big one"]), "width": [6.5]})
    frame.to_parquet("t.parquet")
    split = read_test(Source("t.parquet"), dataset.schema, dataset.classes)
    assert split.x.tolist() == [[6.5, 5]] and split.y.tolist() == [1]
    for bad, word in [
        (frame.drop(columns="width"), "'width', which the model needs"),
        (frame.assign(width=np.nan), "row 1, column 'width'"),
        (frame.assign(width="wide"), "row 1, column 'width' holds 'wide'"),
    ]:
        bad.to_parquet("t.parquet")
        refused(lambda: read_test(Source("t.parquet"), dataset.schema, dataset.classes), word)


def test_pixels_past_eight_bits_do_not_wrap():
    dataset = read("id,p0,p1,label\n0,0,256,1\n1,1023,4,2\n", size=(1, 2))
    assert dataset.schema.white == 1023 and dataset.train.x.ravel().tolist() == [0, 64, 255, 1]
