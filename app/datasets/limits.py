"""How large a table may be."""

from app.risk.core import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_DECOMPRESSED_BYTES = 2**30
MAX_NAME_LENGTH = 1000
MAX_READ_SECONDS = 300


def memory_mb(n_bytes: int) -> int:
    """The memory that reading a file of this size may take."""
    return 2048 + (100 * n_bytes >> 20)


def too_large(what: str) -> InputError:
    return InputError("table_too_large", f"{what}. Upload only the rows and columns you need.")


def check_shape(rows: int, columns: int) -> None:
    """Call this before building a table: a small file can describe a huge one."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise too_large(f"The table has {count:,} {unit}, and the limit is {limit:,}")


def check_decompressed(n_bytes: int) -> None:
    if n_bytes > MAX_DECOMPRESSED_BYTES:
        limit = MAX_DECOMPRESSED_BYTES >> 20
        raise too_large(f"The file unpacks to {n_bytes >> 20:,} MiB, and the limit is {limit:,}")
