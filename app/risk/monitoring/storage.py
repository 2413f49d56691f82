"""A detector's state as bytes: a line that names each field with its type, and then the fields.

They are read by name, so a state outlives the layout that wrote it. A field that it lacks starts
blank, and what rests on the stream's history is learnt again. So a field whose meaning changes
needs a new name, and nothing else.
"""

import json
import math
from typing import Any

import numpy as np

from app.risk.monitoring.drift import STATE

_FIRST_LINE = (
    json.dumps({"format": "detector", "fields": STATE.descr}, separators=(",", ":")).encode()
    + b"\n"
)


def blank() -> Any:
    """An array of one state, as the kernels take it."""
    states = np.zeros(1, STATE)
    states["drift_at"] = states["extreme_at"] = states["spells"]["rung"] = -1
    states["pending"] = states["discount"] = 1
    states["level"] = states["reference"]["ceiling"] = math.inf
    return states


def dump(states: Any) -> bytes:
    return b"".join((_FIRST_LINE, states.tobytes()))


def load(stored: bytes) -> Any:
    if stored.startswith(_FIRST_LINE):
        return np.frombuffer(bytearray(memoryview(stored)[len(_FIRST_LINE) :]), STATE)
    first_line, _, fields = stored.partition(b"\n")
    states = blank()
    _copy(np.frombuffer(fields, _dtype(json.loads(first_line)["fields"])), states)
    return states


def _dtype(fields: Any) -> Any:
    if isinstance(fields, str):
        return fields
    return np.dtype([(name, _dtype(kind), *map(tuple, shape)) for name, kind, *shape in fields])


def _copy(source: Any, target: Any) -> None:
    """The ladder is taken whole or not at all, since its parts are learnt together."""
    for name in set(source.dtype.names) & set(target.dtype.names):
        if source.dtype[name] == target.dtype[name]:
            target[name] = source[name]
        elif target.dtype[name].names and name != "ladder":
            _copy(source[name], target[name])
