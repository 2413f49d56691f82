"""What a caller can say about a file, where reading it would otherwise take a guess."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from app.risk.core import Spec, Text

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_NAMES = {symbol: name for name, symbol in DELIMITERS.items()} | {".": "point"}

Format = Literal["csv", "json", "jsonl", "xlsx", "parquet"]
Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Delimiter = Literal["comma", "semicolon", "tab", "pipe", "space", "none"]
_OrItsSymbol = BeforeValidator(lambda given: _NAMES.get(given, given))
_Row = Annotated[int, Field(ge=0, lt=2**31)]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("Give a text encoding such as utf-8, utf-16, cp1252 or gb18030") from None
    return name


class ReadOptions(Spec):
    """Rows are numbered as in the file, from 1, counting titles and empty rows."""

    format: Format | None = Field(None, description="Told from the content by default.")
    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = Field(
        None, description="Such as `utf-8`, `cp1251` or `shift_jis`."
    )
    delimiter: Annotated[Delimiter, _OrItsSymbol] | None = Field(
        None, description="`none` means that the file has one column."
    )
    decimal: Annotated[Decimal, _OrItsSymbol] | None = Field(
        None, description="The decimal mark; the other mark groups thousands."
    )
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    sheet: Text | None = Field(None, description="The name of a workbook's sheet.")
    header_row: _Row | None = Field(None, description="The row of column names; 0 if none.")
    skip_rows: list[_Row] = Field([], description="Rows to leave out.")
    totals: Literal["drop", "keep"] = Field(
        "drop", description="`keep` reads a row that looks like a total as data."
    )
    missing: list[Text] = Field([], description="More spellings of a missing value.")
    text: list[Text] = Field([], description="Columns to keep as written, as categories.")
    numbers: list[Text] = Field([], description="Columns that are numbers, leading zeros or not.")
