"""From a file as someone saved it to a typed table, or to a message that says why not."""

from app.datasets.reading.options import ReadOptions
from app.datasets.reading.reader import read_table
from app.datasets.reading.table import Table

__all__ = ["ReadOptions", "Table", "read_table"]
