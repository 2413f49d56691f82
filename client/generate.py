"""Write the types of the service's answers from the snapshot of its OpenAPI document.

python client/generate.py
"""

import json
import keyword
import re
import textwrap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

DOCUMENT = Path(__file__).parents[1] / "tests" / "openapi.json"
MODELS = Path(__file__).parent / "tailgauge_client" / "models.py"

_HEAD = '''"""What the service answers. Written by `python client/generate.py`; do not edit."""

# ruff: noqa: E501
# fmt: off

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from tailgauge_client.records import Record
'''
_PLAIN = {"number": "float", "integer": "int", "string": "str", "boolean": "bool", "null": "None"}


def source(document: Schema) -> str:
    schemas = document["components"]["schemas"]
    answers = [each["responses"] for path in document["paths"].values() for each in path.values()]
    # `Job` and the paging stand for the envelopes, which are all alike.
    names = [
        name
        for name in sorted(_reached(answers, schemas))
        if "properties" in schemas[name]
        and not schemas[name]["properties"].keys() & {"next_cursor", "spec"}
    ]
    return "\n\n".join([_HEAD, *(_record(name, schemas, names) for name in names)])


def _reached(start: Any, schemas: Schema) -> set[str]:
    reached: set[str] = set()
    while new := set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(start))) - reached:
        reached |= new
        start = [schemas[name] for name in new]
    return reached


def _record(name: str, schemas: Schema, records: list[str]) -> str:
    lines = [*_docstring(schemas[name]), ""] if "description" in schemas[name] else []
    for field, schema in schemas[name]["properties"].items():
        hint = _hint(schema, schemas, records)
        lines += [f"{field}{'_' * keyword.iskeyword(field)}: {hint}", *_docstring(schema)]
    body = textwrap.indent("\n".join(lines), "    ")
    return f"class {_class_name(name)}(Record):\n{body}\n"


def _class_name(name: str) -> str:
    return re.sub(r"\W", "", name)


def _docstring(schema: Schema) -> list[str]:
    text = " ".join(schema.get("description", "").split()).replace("\\", "").replace('"', "'")
    return [f'"""{text}"""'] if text else []


def _hint(schema: Schema, schemas: Schema, records: list[str]) -> str:
    def of(inner: Any) -> str:
        return _hint(inner, schemas, records) if isinstance(inner, dict) else "Any"

    match schema:
        case {"$ref": str(reference)}:
            name = reference.rpartition("/")[2]
            if name in records:
                return _class_name(name)
            return "Any" if "properties" in schemas[name] else of(schemas[name])
        case {"anyOf": list(members)} | {"oneOf": list(members)}:
            return " | ".join(dict.fromkeys(map(of, members)))
        case {"enum": ["Infinity", "-Infinity"]}:
            return "float"
        case {"enum": list(values)}:
            return f"Literal{json.dumps(values)}"
        case {"const": str(value)}:
            return f"Literal[{json.dumps(value)}]"
        case {"format": "date-time"}:
            return "datetime"
        case {"type": "array"}:
            return f"list[{of(schema.get('items'))}]"
        case {"type": "object"}:
            return f"dict[str, {of(schema.get('additionalProperties'))}]"
    return _PLAIN.get(schema.get("type", ""), "Any")


def main() -> None:
    MODELS.write_text(source(json.loads(DOCUMENT.read_text())))


if __name__ == "__main__":
    main()
