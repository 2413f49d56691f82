"""Seeded damage to files of every format."""

import io
import random
import zipfile
from datetime import date

import polars as pl

from app.datasets.export import to_csv
from app.datasets.reader_process import read_apart
from app.datasets.reading import ReadOptions
from app.risk.core import InputError
from tests.support.files import parquet, workbook

TABLE = pl.DataFrame(
    {
        "day": [date(2024, 1, day) for day in (2, 15, 20, 31)],
        "site": ["Köln", "Paris, FR", "NA", "Total"],
        "loss": [1.234, 20.25, None, 21.484],
        "ok": [True, False, None, True],
    }
)
PIECES = [
    *(bytes([byte]) for byte in b",;\t|\"'\n\r\0\xff .-%()[]{}:*#09eTZ\x1f"),
    *(b"NA", b"inf", b"1e999", b"9" * 30, b"Total", b"#REF!", b"01/02/03", b" 25:61", b"\\ud800"),
    *(b"null", b"1,5", b"\xef\xbb\xbf", "€−１٣".encode(), b' t="e"', b"<f>1</f>"),
]
OPTIONS = [
    *[{}] * 8,
    *({"delimiter": name} for name in ("none", "space", "semicolon")),
    *({"header_row": row} for row in (0, 2, 99)),
    *({"format": name} for name in ("csv", "json", "jsonl")),
    *({"text": ["loss"]}, {"numbers": ["site"]}, {"missing": ["1.234"]}, {"skip_rows": [1, 2]}),
    *({"decimal": "comma"}, {"date_order": "ymd"}, {"encoding": "latin-1"}),
]
PLAIN = (pl.Int64, pl.Float64, pl.String, pl.Boolean, pl.Date, pl.Datetime)


def _damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at, piece = rng.randrange(len(content) + 1), rng.choice([*PIECES, rng.randbytes(1), b""])
        content[at : at + rng.choice([0, len(piece), len(piece), 9])] = piece
    return bytes(content)


def _damage_sheet(content, rng):
    """Inside the archive, so that its checksums still hold."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, _damage(old.read(name), rng) if "sheet1" in name else old.read(name))
    return file.getvalue()


def damaged_files(count, seed):
    rng = random.Random(seed)
    book = workbook(data=[TABLE.columns, *TABLE.rows()])
    texts = [TABLE.write_csv(), TABLE.write_csv(separator=";", decimal_comma=True)]
    texts += [TABLE.write_json(), TABLE.write_ndjson(), "x\n1,5\n2\n", "1", "[1, 2]"]
    files = [(_damage, file) for file in (*map(str.encode, texts), parquet(TABLE), book)]
    for _ in range(count):
        damage, content = rng.choice([*files, (_damage_sheet, book)])
        yield damage(content, rng), rng.choice(OPTIONS)


def outcome(content, options):
    """A refusal's code, or "table" once that is known to be as the analyses expect it."""
    try:
        table = read_apart(content, ReadOptions(**options), max_memory_mb=1024)
    except InputError as error:
        return error.code
    assert table.frame.height > 0
    for values, column in zip(table.frame, table.columns, strict=True):
        assert values.name == column.name
        assert values.dtype in PLAIN
        assert column.problem or values.dtype != pl.Float64 or values.alias("").is_finite().all()
    assert to_csv(table.frame)
    return "table"
