from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from distboost.data.inputs import read_inputs
from distboost.data.options import Source
from distboost.data.readers import delimited
from distboost.data.sources import read_dataset, read_test
from distboost.types.dataset import TableSchema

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
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("big one", "'big one'").replace("Café", "'Café'"),
        CLEAN.replace("big one", '"big one"').replace(",", " "),
        CLEAN.replace("\nb,", '\n"b,\nand more than a block of it",'),
    ],
)
def test_tables_as_people_save_them(text, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    dataset = read(text)
    assert dataset.train.x.tolist() == ROWS and dataset.train.y.tolist() == [0, 1, 0, 1]
    assert dataset.classes == ("Café", "big one") and dataset.schema.columns == ("width", "mass")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("7", "inf"), ["row 4, column 'mass' is infinity"]),
        (CLEAN.replace(",big one", ',"big one').replace("400,", "400, "), ["quote is left open in row 3"]),
        (CLEAN.replace("7,Café", "7,Café,5") + "e,1,2,Café,6\n", ["row 4 has 5 cells"]),
        (CLEAN.replace(",", ";").replace("0.25", "0,25"), ["column 'width'", "'0,25' (row 4)"]),
        (CLEAN + "e,1\n", ["row 6 has 2 cells"]),
        (CLEAN.replace("7,Café", '7,"Café'), ["quote"]),
        (CLEAN.replace("label", "kind"), ["--label", "'kind'"]),
        (CLEAN.replace("id", "key"), ["'id'", "--drop"]),
        (CLEAN.replace("mass", "width"), ["2 columns are named 'width'"]),
        ("5,0,3\n1,0,9\n", ["no header", "first, last or a position"]),
        ("<?xml version='1.0'?>\n<annotation>", ["XML"]),
        (CLEAN.splitlines()[0], ["no rows"]),
        (CLEAN.encode("cp1252"), ["UTF-8"]),
    ],
)
def test_faults_are_named(text, words, refused, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 20)
    refused(lambda: read(text), "t.CSV", *words)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1.1 1.10 2", ("1.1", "1.10", "2")),
        ("1 10 2 1.0", (1, 2, 10)),
        ("1 0.5", (0.5, 1.0)),
        ("007 7", ("007", "7")),
        ("猫 =1+1 3", ("3", "=1+1", "猫")),
    ],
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
        (frame.assign(width="wide"), "'wide' (row 1)"),
    ]:
        bad.to_parquet("t.parquet")
        refused(lambda: read_test(Source("t.parquet"), dataset.schema, dataset.classes), word)


def test_pixels_past_eight_bits_do_not_wrap():
    dataset = read("id,p0,p1,label\n0,0,256,1\n1,1023,4,2\n", size=(1, 2))
    assert dataset.schema.white == 1023 and dataset.train.x.ravel().tolist() == [0, 64, 255, 1]


HEADERLESS = "".join(f"{i}.5,{i % 3}.5,{'yes' if i in (4, 5, 7) else 'no'}\n" for i in range(9))


def predicted(text, schema, **options):
    Path("p.csv").write_text(text)
    return np.concatenate([x for _, x in read_inputs(["p.csv"], schema, **options)]).tolist()


@pytest.mark.parametrize("label", ["last", "3"])
@pytest.mark.parametrize("text", [title + HEADERLESS for title in ("", "A title\n", "A title,,\nMore,,\n", "sep=,\n")])
def test_a_table_without_a_header(text, label):
    dataset = read(text, label=label, drop=())
    assert dataset.train.x[:, 0].tolist() == [i + 0.5 for i in range(9)] and dataset.classes == ("no", "yes")
    assert dataset.schema == TableSchema(2, None, label) and "no header" in " ".join(dataset.notes)
    assert np.array_equal(read_test(Source("t.CSV"), dataset.schema, dataset.classes).y, dataset.train.y)


@pytest.mark.parametrize("title", ["My title,,,\n", "My title,,,\nBy me,,,\n,,,\n", ",,My title,\n"])
@pytest.mark.parametrize("label", ["first", "last"])
def test_a_padded_title_above_a_column_of_text(title, label):
    rows = "".join(f"{'rgb'[i % 3]},{i}.5,{i % 4},{'xy'[i % 2]}\n" for i in range(12))
    clean, titled = (read(text, label=label, drop=()) for text in (rows, title + rows))
    assert (titled.classes, titled.schema) == (clean.classes, clean.schema) and "My title" in titled.notes[0]
    assert titled.train.x.tolist() == predicted(title + rows, clean.schema) == clean.train.x.tolist()


def test_a_padded_title_above_a_column_of_ids_could_be_a_row(refused):
    rows = "".join(f"P{i},{i}.5,{'xy'[i % 2]}\n" for i in range(12))
    dataset = read("My title,,\n" + rows, label="last", drop=())
    assert len(dataset.train) == 12 and "passed over the title" in dataset.notes[0]
    refused(lambda: predicted("My title,,\n" + rows, dataset.schema), "'My title'", "a title or data", "--no-header")
    assert len(predicted("P99,,\n" + rows, dataset.schema, header=False)) == 13
    assert len(predicted("P3,,\n" + rows, dataset.schema)) == 13


def test_a_title_of_two_cells_is_not_taken_for_the_header(refused):
    text = "Exported,by me,,\n" + CLEAN
    refused(lambda: read(text, label="last", drop=()), "'Exported'", "a title or a header", "--header")
    assert read(text).train.x.tolist() == ROWS


def test_without_a_header_messages_give_a_columns_position_in_the_file(refused):
    rows = "".join(f"{'xy'[i % 2]},{i},P{i},{'rgb'[i % 3]},{i}.25\n" for i in range(24))
    dataset = read(rows, label="first", drop=())
    assert "column 2 counts the rows" in " ".join(dataset.notes) and "left out column 3" in " ".join(dataset.notes)
    refused(lambda: read(rows.replace("23.25", "inf"), label="first", drop=()), "row 24, column 5 is infinity")
    refused(lambda: predicted(rows.replace("23.25", "tall"), dataset.schema), "column 5 must hold")
    said = []
    predicted(rows.replace(",r,", ",new,"), dataset.schema, say=said.append)
    assert "in column 4, new categories" in said[0]


def test_a_first_row_with_one_number_is_no_title():
    Path("t.csv").write_text("7,\n5,2\n3,4\n")
    ((_, rows),) = read_inputs(["t.csv"], TableSchema(2))
    assert rows[:, 0].tolist() == [7, 5, 3]


@pytest.mark.parametrize("label", ["yes", "no"])
def test_a_label_is_not_a_column_name(label, refused):
    refused(lambda: read(HEADERLESS, label=label, drop=()), f"no column is named '{label}'", "no header", "last")


def test_rows_to_predict_need_no_header_and_no_label(refused):
    schema = read("a,1,2,\nb,3,4,\na,5,7,\n", label="first", drop=()).schema
    for text in ("3,3\n2,0\n", "a,3,3\nb,2,0\na,2,0\n", "x,y\n3,3\n2,0\n"):
        assert predicted(text, schema)[:2] == [[3, 3], [2, 0]]
    six = [[3, 3], [2, 0], [3, 1], [0, 1], [3, 2], [0, 0]]
    assert predicted("".join(f"{a},{b}\n" for a, b in six), TableSchema(2)) == six
    assert predicted("3,4\n", TableSchema(2, ("a", "b")), header=False) == [[3, 4]]
    assert predicted(",a\n0,4\n", TableSchema(1, ("a",))) == [[4]]
    refused(lambda: predicted("3,4,5,6\n", schema), "needs 2 columns, not 3")


@pytest.mark.parametrize("first", ["400,410,kind", "0,1,2", "id,2020,a"])
def test_a_first_row_that_could_be_either(first, refused):
    text = first + "\n" + "1,2,a\n3,4,b\n" * 2
    refused(lambda: read(text, label="last", drop=()), "--header or --no-header")
    assert len(read(text, label="last", drop=("1",) * (first[0] != "0"), header=True).train) == 4
    assert len(read(text, label="last", drop=("1",), header=False).train) == 5


def test_headers_of_numbers():
    assert read("400,410,kind\n1,2,a\n3,4,b\n", label="kind", drop=()).schema.columns == ("400", "410")
    assert read("0,1,2,3\n5,5,1,7\n5,5,2,8\n", label="2", drop=()).classes == (1, 2)
    assert read("a,label\n1,label\n2,icon\n", drop=()).classes == ("icon", "label")
    assert read("a,kind\n1,x\n2,y\n", label="last", drop=()).schema.label == "kind"


@pytest.mark.parametrize(
    "text",
    [
        '"x" "label"\n"1" 1.5 "b"\n"2" 0 "a"\n',
        '"x","label"\n"1",1.5,"b"\n"2",0,"a"\n',
        '"";"x";"label"\n"1";1,5;"b"\n"2";0;"a"\n',
    ],
)
def test_tables_from_r(text):
    dataset = read(text, drop=())
    assert dataset.train.x.tolist() == [[1.5], [0]] and dataset.train.y.tolist() == [1, 0]


def test_true_and_false_are_numbers():
    assert read("flag,label\nTrue,a\nFALSE,b\n", drop=()).train.x.tolist() == [[1], [0]]


@pytest.mark.parametrize("text", ["a;b;label\n1,5;1.234;x\n2,5;5;y\n", 'a,label\n"1,234",x\n5,y\n'])
def test_thousands_are_not_taken_for_fractions(text, refused):
    refused(lambda: read(text, drop=()), "row 2", "234'")


@pytest.mark.parametrize("block", [8, 1 << 22])
def test_rows_without_labels_are_counted_and_the_rest_keep_their_numbers(block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    dataset = read('Title\nid,x,label\na,3,yes\n\nb,5,NA\n"c\nd",6,no\n,,\ne,8,\nf,9,None\n')
    assert (
        dataset.classes == ("None", "no", "yes")
        and "left out 2 of 5 rows for lack of a label (5, 8)" in dataset.notes[1]
    )
    assert (
        dataset.train.origins.tolist() == dataset.train.x[:, 0].tolist() == [3, 6, 9] and "'Title'" in dataset.notes[0]
    )
    assert dataset.train.take(slice(1, 2)).origins.tolist() == [6]
    said = []
    assert len(read_test(Source("t.CSV"), dataset.schema, dataset.classes, say=said.append)) == 3
    assert "left out 2 of 5" in said[1]
    assert len(read_test(Source("t.CSV"), dataset.schema, ("NA", *dataset.classes))) == 4


def test_labels_that_are_one_number_are_not_merged_in_silence(refused):
    assert "'1', '1.0' are one number" in read("x,label\n0,1\n0,1.0\n0,2\n", drop=()).notes[0]
    Path("t.CSV").write_text("x,label\n0,1.1\n0,1.10\n")
    refused(lambda: read_test(Source("t.CSV"), TableSchema(1), (1.1, 1.2)), "labels '1.10'")


@pytest.mark.parametrize("price", ["{}.37", "{}", '"{},37"'])
def test_measurements_are_no_labels(price, refused):
    refused(lambda: read("x,label\n" + "".join(f"0,{price.format(i)}\n" for i in range(40)), drop=()), "measurements")
    assert len(read("x,label\n" + "".join(f"0,{price.format(i // 4)}\n" for i in range(80)), drop=()).classes) == 20


def test_a_data_frames_index_is_left_out():
    frame = pd.DataFrame({"id": [3, 5, 9, 10], "x": [1, 2, 3, 4.5], "label": list("aabb")})
    frame.set_index("id").to_parquet("t.parquet")
    dataset = read_dataset(Source("t.parquet", holdout=0))
    assert dataset.schema.columns == ("x",) and "left out 'id'" in dataset.notes[0]
    frame.set_index("label").to_parquet("t.parquet")
    assert read_dataset(Source("t.parquet", holdout=0)).classes == ("a", "b")


def test_a_folder_of_parquet_parts(refused):
    frame = pd.DataFrame({"x": [1, 2, 3, 4.5], "label": ["a", "a", "b c", "b c"]})
    frame.to_parquet("hive", partition_cols=["label"])
    Path("parts[1]").mkdir()
    frame[:3].to_parquet("parts[1]/part-2.parquet")
    frame[3:].to_parquet("parts[1]/part-10.parquet")
    Path("parts[1]/_SUCCESS").touch()
    for folder in ("hive", "parts[1]"):
        dataset = read_dataset(Source(folder, holdout=0))
        assert dataset.train.x.ravel().tolist() == [1, 2, 3, 4.5] and dataset.classes == ("a", "b c")
        assert dataset.train.origins.tolist() == [1, 2, 3, 4]
    frame.assign(more=1).to_parquet("parts[1]/part-11.parquet")
    refused(lambda: read_dataset(Source("parts[1]")), "part-11", "'more'")
    frame.to_parquet("parts[1]/test-0.parquet")
    refused(lambda: read_dataset(Source("parts[1]")), "--test")


def test_a_pixel_may_not_be_missing(refused):
    refused(lambda: read("id,p0,p1,label\n0,0,5,1\n1,,4,2\n", size=(1, 2)), "row 3, column 'p0' is empty")


def test_text_that_turns_up_late_keeps_the_spelling_of_numbers(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 10)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 3)
    dataset = read("code,label\n" + "007,a\n7,b\n" * 3 + "x,a\n" * 6, drop=())
    assert dataset.schema.categories == (("x", "007", "7"),) and "words among its numbers" in dataset.notes[0]
    assert np.array_equal(predicted("code\n7\n007\n07\n", dataset.schema), [[2], [1], [np.nan]], equal_nan=True)


def test_categories_are_counted_in_the_training_rows():
    dataset = read("c,label\nx,a\ny,b\ny,a\n" + "x,b\nz,b\n" * 3, drop=(), limit=3)
    assert dataset.schema.categories == (("y", "x"),)


def test_later_files_are_read_as_the_training_file_was():
    rows = "".join(f"{i},Person {i},{i + 1}/2/2024,{'xy'[i % 2]},,{'ab'[i % 2]}\n" for i in range(20))
    Path("later.csv").write_text("label,kind,day,n,none\na.,y,01/02/1970,1,\nb,z,,?,\n")
    dataset = read("n,name,day,kind,none,label\n" + rows, drop=(), test="later.csv", holdout=None)
    categories = (None, None, ("x", "y"), None)
    assert dataset.schema == TableSchema(4, ("n", "day", "kind", "none"), None, (), categories, (1,), "dmy")
    assert np.array_equal(dataset.test.x, [[1, 31, 1, np.nan], [np.nan] * 4], equal_nan=True)
    assert dataset.test.y.tolist() == [0, 1] and dataset.train.x[1, :3].tolist() == [1, 19755, 1]
    for words in (
        "left out column 'name'",
        "day first",
        "'none' has no values",
        "'n' counts",
        "'a.' are",
        "missing: 'z'",
    ):
        assert words in " ".join(dataset.notes)
    bare = read(rows, drop=(), label="last")
    assert bare.schema.categories[1] == () and np.isnan(bare.train.x[:, 1]).all()
    assert np.array_equal(read_test(Source("t.CSV"), bare.schema, bare.classes).x, bare.train.x, equal_nan=True)


@pytest.mark.parametrize("separator", ",;\t|")
def test_long_free_text_does_not_hide_the_dialect(separator):
    words = np.random.default_rng(0).choice(["the", "cat's", "'tis", "dog,", "ran;", '5"', "big"], (12, 200))
    frame = pd.DataFrame({"my text": map(" ".join, words), "x 1": range(12), "label": ["a b", "c d"] * 6})
    assert read(frame.to_csv(sep=separator, index=False), drop=()).train.x.ravel().tolist() == list(range(12))
