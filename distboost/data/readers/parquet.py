"""Parquet tables: one file, or a folder of parts."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from distboost.data.cells import listed
from distboost.data.images import batch_rows
from distboost.data.readers.folders import parquet_files
from distboost.data.readers.header import choose_columns
from distboost.data.readers.parts import Part, ReadRequest, reading
from distboost.data.readers.tables import Block, arrow_block, key_columns, table_part
from distboost.types.errors import DistboostError

TEST_PART = re.compile(r"(test|val|valid|validation)(\b|_)", re.IGNORECASE)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, request: ReadRequest) -> Part:
    """Read a table. A part under a folder named like `year=2024` has that value in that column."""
    if request.header is False:
        raise DistboostError(f"{path}: --no-header does not apply to Parquet, which always names its columns")
    files = list(map(Path, parquet_files(path))) if path.is_dir() else [path]
    test_files = [file for file in files if TEST_PART.match(str(file.relative_to(path)))]
    if 0 < len(test_files) < len(files):
        raise DistboostError(f"{path}: holds training and test tables; name the one, and the other with --test")

    def folder_values(file: Path) -> dict[str, str]:
        pairs = [unquote(folder).partition("=") for folder in file.relative_to(path).parts[:-1] if "=" in folder]
        return {name: value.replace(HIVE_NULL, "") for name, _, value in pairs}

    def column_names(table: ParquetFile, file: Path) -> list[str]:
        own = table.schema_arrow.names
        return own + [name for name in folder_values(file) if name not in own]

    with pa.OSFile(str(files[0])) as content, ParquetFile(content) as table:
        names = column_names(table, files[0])
        index = (table.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    header = choose_columns(names, True, request, str(path), [name for name in index if isinstance(name, str)])
    wanted = {str(column): names[column] for column in (*header.features, *key_columns(header))}

    def blocks() -> Iterator[Block]:
        done = 0
        for file in files:
            with (
                reading(file, "Parquet"),
                pa.OSFile(str(file)) as content,
                ParquetFile(content, pre_buffer=False) as table,
            ):
                if odd := set(names) ^ set(column_names(table, file)):
                    raise DistboostError(f"{file}: differs from {files[0].name} in the columns {listed(sorted(odd))}")
                constants = folder_values(file)
                stored = [name for name in wanted.values() if name not in constants]
                for batch in table.iter_batches(max(2048, batch_rows(8 * len(wanted))), columns=stored):
                    rows = len(batch)
                    columns = [pa.repeat(constants[n], rows) if n in constants else batch[n] for n in wanted.values()]
                    yield arrow_block(pa.record_batch(columns, list(wanted)), header, np.arange(rows) + done + 1)
                    done += rows

    return table_part(path, header, blocks, request)
