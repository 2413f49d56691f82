"""Read some columns and rows of a stored table, and fetch no more of it than they take."""

import functools
import io
import itertools
import tempfile
from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from app.datasets.footer import Layout, read_layout
from app.infra import files
from app.infra.allowance import PER_BODY_BYTE, PER_COLUMN_BYTE, need
from app.infra.database import Database

# A file ends with the length of its footer, and four letters.
_END_BYTES = 8


def picked(source: pl.LazyFrame, places: Sequence[int]) -> pl.LazyFrame:
    """Columns go by position, since Polars reads "*" or "^a$" as a pattern."""
    picks = [pl.nth(at).alias(str(index)) for index, at in enumerate(places)]
    # Jobs may store repetitive text as an enum, which is quicker to write.
    return source.select(picks).cast({cs.enum(): pl.String})


def fetch(
    database: Database, id: str, n_bytes: int, places: Sequence[int], group: int | None = None
) -> pl.DataFrame:
    """The columns at these places, of one row group or of all."""
    layout, footer_start = layout_of(database, id, n_bytes)
    groups = slice(None) if group is None else slice(group, group + 1)
    n_rows, wanted = int(layout.n_rows[groups].sum()), (groups, list(places))
    need(PER_COLUMN_BYTE * max(8 * n_rows * len(places), layout.unpacked[wanted].sum()))
    spans = np.c_[layout.starts[wanted].ravel(), layout.stops[wanted].ravel()].tolist()
    needed = np.zeros(len(files.positions(0, n_bytes)), dtype=bool)
    for start, stop in [*spans, [footer_start, n_bytes]]:
        needed[files.positions(start, stop)] = True
    # A file with holes, which are never read. Only on a disk do they take no space.
    with io.BytesIO() if needed.mean() > 0.5 else tempfile.TemporaryFile() as parquet:
        with database.read() as connection:
            edges = np.flatnonzero(np.diff(needed, prepend=False, append=False)).tolist()
            for first, last in itertools.islice(itertools.pairwise(edges), None, None, 2):
                parquet.seek(first * files.CHUNK_BYTES)
                parquet.writelines(files.read(connection, id, range(first, last)))
        parquet.seek(0)
        skipped = int(layout.n_rows[: group or 0].sum())
        table = picked(pl.scan_parquet(parquet).slice(skipped, n_rows), places).collect()
    # A dictionary stores a text once, however many rows repeat it.
    texts = (column.str.len_bytes() for column in table if column.dtype == pl.String)
    need(PER_COLUMN_BYTE * sum(float(lengths.cast(pl.Int64).sum()) for lengths in texts))
    return table


@functools.lru_cache(maxsize=32)
def layout_of(database: Database, id: str, n_bytes: int) -> tuple[Layout, int]:
    """Also where the footer starts."""

    def last(count: int) -> bytes:
        with database.read() as connection:
            wanted = files.positions(n_bytes - count, n_bytes)
            return b"".join(files.read(connection, id, wanted))[-count:]

    length = int.from_bytes(last(_END_BYTES)[:4], "little") + _END_BYTES
    need(4 * PER_BODY_BYTE * length)
    return read_layout(last(length)), n_bytes - length
