from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from PIL import Image, ImageDraw

from distboost.data import images
from distboost.data.inputs import read_inputs
from distboost.data.readers import delimited
from distboost.types.dataset import ImageSchema, TableSchema

SCHEMA = ImageSchema((6, 5), background="dark")


def read(paths, schema=SCHEMA, **options):
    names, batches = zip(*read_inputs(paths, schema, **options), strict=True)
    return [name for batch in names for name in batch], np.concatenate(batches)


def test_every_input_in_order(x, y, write_idx, write_pictures, monkeypatch):
    monkeypatch.setattr(images, "BATCH_BYTES", 100)
    write_pictures("set", x, y)
    write_idx("images.gz", x, packed=True)
    np.save("a.npy", x)
    np.save("one.npy", x[3])
    np.savez("a.npz", x_train=x[:2], x_test=x)
    zarr.save_array("a.zarr", x)
    pd.DataFrame(x.reshape(30, -1)).assign(label="").to_csv("a.csv", index=False)
    names, rows = read(["set/1/3.png", "one.npy", "set", "images.gz", "a.npy", "a.npz", "a.zarr", "a.csv"])
    assert np.array_equal(rows, np.concatenate([x[[3, 3]], *[x] * 6]))
    assert names[:3] == ["set/1/3.png", "one.npy[0]", "set/1/0.png"]
    assert names[31::30] == [
        "set/10/29.png",
        "images.gz[29]",
        "a.npy[29]",
        "a.npz/x_test[29]",
        "a.zarr[29]",
        "a.csv:30",
    ]
    steps = []
    read(["set/2", "a.npy"], progress=lambda *step: steps.append(step))
    assert steps[0] == (3, 40) and steps[-1] == (40, 40)


@pytest.mark.parametrize("paper", [(255, 255, 255, 255), (0, 0, 0, 0)])
def test_a_drawn_stroke_needs_invert(paper, refused):
    drawing = Image.new("RGBA", (560, 560), paper)
    ImageDraw.Draw(drawing).rectangle((240, 100, 319, 459), "black")
    drawing.save("one.png")
    schema = ImageSchema((28, 28), white=1, background="dark")
    refused(lambda: read(["one.png"], schema), "one.png", "add --invert")
    expected = np.zeros((1, 28, 28), bool)
    expected[:, 5:23, 12:16] = True
    assert np.array_equal(read(["one.png"], schema, invert=True)[1] > 127, expected)


def test_a_table_without_labels():
    Path("a.tsv").write_text("Title\nB\tid\ta\n1\tx\t2\n3\ty\t4\n")
    names, rows = read(["a.tsv"], TableSchema(2, ("a", "b")))
    assert names == ["a.tsv:1", "a.tsv:2"] and rows.tolist() == [[2, 1], [4, 3]]


def test_new_categories_are_named_once_for_all_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 4)
    Path("a.csv").write_text("size,town\n1,Rome\n2,Oslo\n3,\n4,Bern\n5,Rome\n")
    said = []
    _, rows = read(["a.csv"], TableSchema(2, ("size", "town"), categories=(None, ("Oslo",))), say=said.append)
    assert np.isnan(rows[:, 1]).tolist() == [True, False, True, True, True]
    assert said == ["a.csv: in column 'town', new categories count as missing: 'Bern', 'Rome'."]


def test_refusals(x, refused):
    np.save("a.npy", x)
    np.savetxt("bare.csv", np.arange(64).reshape(2, 32) * 2, "%d", ",")
    Path("empty").mkdir()
    refused(lambda: read(["bare.csv"]), "6x5 need 30 columns, not 32")
    refused(lambda: read(["empty"]), "no pictures")
    refused(lambda: read_inputs(["a.npy", "gone.png"], SCHEMA), "gone.png")
    refused(lambda: read(["a.npy"], ImageSchema((5, 6))), "6x5", "5x6")
    refused(lambda: read(["a.npy"], label="y"), "--label")
    refused(lambda: read(["a.npy"], TableSchema(30)), "30 columns")
    refused(lambda: read(["a.npy"], TableSchema(30), invert=True), "--invert")
