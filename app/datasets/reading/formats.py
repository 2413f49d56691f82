"""Tell a file's format from its content, decode it and hand it to its reader."""

import re
import zlib
from dataclasses import replace
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import charset_normalizer
import polars as pl
from fastexcel import FastExcelError

from app.datasets.reading.delimited import read_delimited
from app.datasets.reading.options import Format, ReadOptions
from app.datasets.reading.parquet import read_parquet
from app.datasets.reading.records import read_json, read_json_lines
from app.datasets.reading.table import Cells, quoted, unreadable
from app.datasets.reading.workbook import read_workbook
from app.risk.types import Notice

# A short list, likeliest first, since a few accents fit dozens of code pages equally well.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb2312", "cp1252", "gb18030"]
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


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[Notice]]:
    for start, what in _OTHER_FILES.items():
        if content.startswith(start):
            raise unreadable(f"This file is {what}.")
    warnings = []
    if encoding:
        try:
            content = content.decode(encoding).encode()
        except UnicodeError:
            raise unreadable(f"encoding: the file is not valid {encoding}; name another.") from None
    else:
        # The thresholds are for prose: a table is full of symbols, and in no one language.
        matches = charset_normalizer.from_bytes(
            content,
            cp_isolation=_ENCODINGS,
            threshold=100,
            language_threshold=1,
            preemptive_behaviour=False,
        )
        guess = min(matches, key=_rank, default=None)
        if guess is None:
            raise unreadable(
                "The file is not text in a usual encoding. If it is text, set encoding."
            )
        content = content if guess.encoding == "utf_8" else str(guess).encode()
        if not guess.encoding.startswith("utf"):
            warnings = _guessed(guess.encoding, str(guess))
    if content.count(b"\0", 0, 1000) > min(len(content), 1000) // 5:
        raise unreadable(
            "The file is not text. If it is UTF-16, set encoding=utf-16-le or utf-16-be."
        )
    return content.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0\x1a"), warnings


def _rank(match: charset_normalizer.CharsetMatch) -> tuple[bool, float, int]:
    """Hardly anything else is valid UTF-8, however odd its characters look to the library."""
    return (
        match.encoding != "utf_8",
        match.chaos,
        min(map(_ENCODINGS.index, match.could_be_from_charset)),
    )


def _guessed(encoding: str, text: str) -> list[Notice]:
    if not (found := re.search(r"[^\x00-\x7f]", text)):
        return []
    example = text[max(found.start() - 10, 0) : found.end() + 10]
    message = (
        f"The file is not UTF-8 and was read as {encoding}, which gives {quoted(example)}. "
        "If that looks wrong, upload again with encoding, such as cp1252, cp1251 or shift_jis."
    )
    return [Notice(code="encoding_guessed", message=message)]
