"""Reads a Parquet file's rows, without its pictures."""

import json
from collections.abc import Iterator, Sequence
from typing import IO

from vlbicle.common.tables.builder import TableBuilder
from vlbicle.common.tables.rows import TableRow
from vlbicle.spec.errors import InputError


def parquet_rows(table: TableBuilder, file: IO[bytes]) -> Iterator[TableRow | None]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(file)
        table.limit_rows(parquet.metadata.num_rows)
        schema = parquet.schema_arrow
        headings = ["" if name.startswith("__index_level_") else name for name in schema.names]
        pictures = [at for at, column in enumerate(schema) if "binary" in str(column.type)]
        names = [name for at, name in enumerate(schema.names) if at not in pictures]
        # `datasets` stores a ClassLabel as a number, and its names in the file's metadata.
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        labels = {
            name: dict(enumerate(feature["names"]))
            for name, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }

        def rows() -> Iterator[Sequence[object]]:
            size = 0
            for batch in parquet.iter_batches(1024, columns=names, use_threads=False):
                table.limit_bytes(size := size + batch.nbytes)
                cells = batch.to_pydict()
                cells |= {name: list(map(known.get, cells[name])) for name, known in labels.items()}
                yield from zip(*(cells.get(name, [None] * len(batch)) for name in schema.names), strict=True)

        yield from table.cells(headings, rows(), pictures)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{table.name}: cannot be read as Parquet ({error}). Save it again.") from None
