"""Tell a file's format from its content, decode it and hand it to its reader."""

import re
import zlib
from dataclasses import replace
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import chardet
import polars as pl
from fastexcel import FastExcelError

from app.datasets.reading.delimited import read_delimited
from app.datasets.reading.options import Format, ReadOptions
from app.datasets.reading.parquet import read_parquet
from app.datasets.reading.records import read_json, read_json_lines
from app.datasets.reading.table import Cells, quoted, unreadable
from app.datasets.reading.workbook import read_workbook
from app.risk.core import Notice

# A short list, since a few accents fit dozens of code pages equally well.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "gb18030"]
_SIGNATURES: dict[bytes, Format] = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx"}
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file; save it as xlsx without a password",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"%PDF": "a PDF; export its table as CSV",
}
_FIRST_OF_MANY_LINES = re.compile(rb"\s*+\{[^\r\n]*\}[ \t]*+[\r\n]\s*+\{")
# A code fence or a comment in front still makes it JSON, so that the refusal says so.
_JSON = re.compile(
    rb"\s*+(?:(?:```|//)[^\n]*+\s*+)*+"
    rb"""(?:\{\s*+["'}/]|\[\s*+(?:[\[{"\]/]|(?:[-+.\deE]++|null|NaN)\s*[,\]]))"""
)
_DAMAGE = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, FastExcelError),
    *(BadZipFile, zlib.error, ParseError, EOFError, OSError, LookupError, ValueError, RuntimeError),
)


def read_cells(content: bytes, options: ReadOptions) -> Cells:
    signed = (name for start, name in _SIGNATURES.items() if content.startswith(start))
    format = options.format or next(signed, None)
    if format in ("parquet", "xlsx"):
        try:
            return (read_parquet if format == "parquet" else read_workbook)(content, options)
        except _DAMAGE:
            raise unreadable(
                f"This {format} file is damaged or cut short. Save it again."
            ) from None
    content, warnings = _as_utf8(content, options.encoding)
    readers = {"csv": read_delimited, "json": read_json, "jsonl": read_json_lines}
    cells = readers[format or _text_format(content)](content, options)
    return replace(cells, warnings=warnings + cells.warnings)


def _text_format(content: bytes) -> Format:
    if not _JSON.match(content):
        return "csv"
    return "jsonl" if _FIRST_OF_MANY_LINES.match(content) else "json"


def _as_utf8(content: bytes, given: str | None) -> tuple[bytes, list[Notice]]:
    for start, what in _OTHER_FILES.items():
        if content.startswith(start):
            raise unreadable(f"This file is {what}.")
    encoding = (
        given
        or chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)[
            "encoding"
        ]
    )
    if encoding is None:
        raise unreadable("The file is not text. If it is, name it, as in encoding=utf-16-le.")
    try:
        text = content.decode(encoding).removeprefix("\ufeff").rstrip("\0\x1a")
        content = text.encode()
    except UnicodeError:
        raise unreadable(f"encoding: the file is not valid {encoding}; name another.") from None
    if given or encoding.lower().startswith("utf") or not (odd := re.search(r"[^\0-\x7f]", text)):
        return content, []
    example = text[max(odd.start() - 10, 0) : odd.end() + 10]
    message = (
        f"The file is not UTF-8 and was read as {encoding}, which gives {quoted(example)}. "
        "If that looks wrong, upload again with encoding, such as cp1252, cp1251 or shift_jis."
    )
    return content, [Notice(code="encoding_guessed", message=message)]
