"""Telling what DATA is, and handing it to its reader."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from distboost.data.locations import Location, as_location
from distboost.data.readers import arrays, folders, idx, store_format
from distboost.data.readers.binary import unpacked
from distboost.data.readers.parts import Part, Parts, ReadRequest, reading
from distboost.types.errors import DistboostError

MNIST = Path(__file__).parents[1] / "mnist"
TABLES = ("csv", "parquet")
SUFFIXES = {
    "csv": ".csv .tsv .tab .txt .data",
    "parquet": ".parquet .pq",
    "npz": ".npz",
    "picture": ".png .jpg .jpeg .jfif .bmp .tif .tiff .gif .webp .pgm .ppm .pbm",
}
SIGNATURES = {"npy": b"\x93NUMPY", "npz": b"PK\x03\x04", "parquet": b"PAR1", "picture": (b"\x89PNG", b"\xff\xd8\xff")}


def locate(data: str) -> tuple[Location, str]:
    """Find DATA's location and format."""
    if not data:
        raise DistboostError("the name of the data is empty")
    with reading(data, "data"):
        path = as_location(data)
        if isinstance(path, str):
            if not store_format.is_store(path):
                raise DistboostError(f"{data}: there is no store; only what distboost prepare wrote is read from a URL")
            return path, "store"
        if data == "mnist" or (data == "MNIST" and not path.exists()):
            return MNIST, "idx folder"
        if not path.exists():
            raise DistboostError(f"{data}: no such file or folder")
        if path.is_dir():
            return path, _folder_format(path)
        if not path.is_file():
            raise DistboostError(f"{data}: is a pipe or a device; save the data as a file")
        with unpacked(path) as file:
            start = file.read(200)
        idx.check_content(path, start)
    if idx.is_idx(start) or idx.NAME.fullmatch(path.name):
        return path, "idx"
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    kinds = [kind for kind, signature in SIGNATURES.items() if start.startswith(signature)]  # type: ignore[arg-type]
    kinds += [kind for kind, suffixes in SUFFIXES.items() if suffix in suffixes.split()]
    if not kinds:
        raise DistboostError(f"{data}: is not IDX, .npz, .npy, zarr, CSV, TSV, Parquet or a picture")
    return path, kinds[0]


def _folder_format(folder: Path) -> str:
    """Tell a folder's format. One that has no other is taken to hold pictures."""
    if any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")):
        return "store" if store_format.is_store(folder) else "zarr"
    if idx.idx_files(folder):
        return "idx folder"
    return "parquet" if folders.parquet_files(folder) else "folder"


def open_parts(path: Location, kind: str, request: ReadRequest) -> Parts:
    """Hand DATA to the reader of its format."""
    with reading(path, kind):
        if kind == "store" or isinstance(path, str):
            return store_format.read_store(path, request)
        if kind == "csv":
            from distboost.data.readers.delimited import read_csv

            return read_csv(path, request), None
        if kind == "parquet":
            from distboost.data.readers.parquet import read_parquet

            return read_parquet(path, request), None
        if kind == "picture":
            raise DistboostError(f"{path}: one picture has no label; name a folder with a subfolder for each class")
        if kind == "idx":
            return idx.read_idx_file(path, request), None
        readers = {
            "folder": folders.read_folder,
            "idx folder": idx.read_idx_folder,
            "npy": arrays.read_npy,
            "npz": arrays.read_npz,
            "zarr": arrays.read_zarr,
        }
        return readers[kind](path, request)


def open_test(path: Location, kind: str, request: ReadRequest) -> Part:
    """Open DATA's test part, or all of it if it has no parts."""
    train, test = open_parts(path, kind, request)
    part = test if test and test.rows else train
    if part is None or part.rows == 0:
        raise DistboostError(f"{path}: has no rows")
    return replace(part, whole=part is train)


def check_options(request: ReadRequest, skip_bad: bool, kinds: Sequence[str], source: object) -> None:
    """Refuse an option that applies to none of these kinds of input."""
    table_options = {
        "--label": request.label,
        "--drop": request.drop or None,
        "--header or --no-header": request.header,
    }
    for option, value in table_options.items():
        if value is not None and not set(kinds) & set(TABLES):
            raise DistboostError(f"{source}: {option} applies only to CSV, TSV and Parquet tables")
    if skip_bad and not set(kinds) & {"folder", "picture"}:
        raise DistboostError(f"{source}: --skip-bad applies only to picture files")
