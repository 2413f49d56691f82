"""Cells that stand for something other than what they say."""

import polars as pl

MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "Null", "<NA>", "NaT", r"\N"]
# Among words these are categories: no garage, sodium, a name.
MISSING_AMONG_VALUES = [*MISSING, "None", "none", "NONE", "na", "Na", "N/a", "n.a.", "NAN", "-nan"]
SPREADSHEET_ERROR = r"^#(?:[A-Z][A-Z/0_]+[!?]|N/A|NV|#{2,})$"
UNCALCULATED = "#UNCALCULATED!"
# What a spreadsheet would run as a formula, were it not for an apostrophe in front.
_FORMULA = r"'*[=+\-@\t\r]"


def escaped(cells: pl.Series) -> pl.Series:
    """An apostrophe before each cell that starts like a formula, negative numbers aside."""
    return cells.str.replace(f"^{_FORMULA}", "'${0}").str.replace(r"^'(-[0-9.]+)$", "${1}")


def unescaped(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^'({_FORMULA})", "${1}")


def blanked(cells: pl.Series, markers: list[str]) -> pl.Series:
    is_marker = cells.is_in(markers).fill_null(False)
    return cells.set(is_marker, None) if is_marker.any() else cells
