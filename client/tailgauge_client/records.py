"""JSON as objects with typed attributes."""

import functools
import keyword
import reprlib
from collections.abc import Callable
from datetime import datetime
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

_INFINITIES = ("Infinity", "-Infinity")


class Record:
    """A field that a later service adds is an attribute too, as plain JSON."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._json, hints = fields, _hints(type(self))
        for name, value in fields.items():
            name += "_" * keyword.iskeyword(name)
            vars(self)[name] = _decoded(hints.get(name, Any), value)

    def to_json(self) -> dict[str, Any]:
        """As the service sent it, ready for `json.dump`."""
        return self._json

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._json == other._json

    def __repr__(self) -> str:
        brief = reprlib.Repr()
        brief.maxstring = brief.maxother = 120
        fields = (
            f"{name}={brief.repr(own)}" for name, own in vars(self).items() if name != "_json"
        )
        return f"{type(self).__name__}({', '.join(fields)})"


_hints: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def _decoded(hint: Any, value: Any) -> Any:
    origin, members = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        # Text comes first, so that a category called "Infinity" stays text.
        ranked = sorted(members, key=lambda member: member is not str)
        return _decoded(next((each for each in ranked if _fits(each, value)), Any), value)
    if not _fits(hint, value):
        return value
    if origin is list:
        return [_decoded(members[0], item) for item in value]
    if origin is dict:
        return {key: _decoded(members[1], item) for key, item in value.items()}
    if hint is datetime:
        return datetime.fromisoformat(value)
    return value if origin is Literal else hint(value)


def _fits(hint: Any, value: Any) -> bool:
    kind = get_origin(hint) or hint
    if kind is Literal:
        return value in get_args(hint)
    if kind is float:
        return isinstance(value, int | float) or value in _INFINITIES
    if kind is datetime:
        return isinstance(value, str)
    if issubclass(kind, Record):
        tags = {name: own for name, own in _hints(kind).items() if get_origin(own) is Literal}
        return isinstance(value, dict) and (
            "type" not in tags or _fits(tags["type"], value.get("type"))
        )
    return value is not None and type(value) is kind
