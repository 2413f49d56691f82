"""The table that an assessment is about, put together from what the caller has."""

from collections.abc import Mapping, Sequence
from typing import Any

from tailgauge_client.values import cells, columns_of, flat, is_frame

# Beyond this they are pixels, words or embeddings, which make no segment that a person could read.
_MOST_FEATURES = 500


class AssessedTable:
    """Its columns, and the part of the spec that names them."""

    def __init__(self, features: Any, groups: Any, times: Any, ids: Any) -> None:
        self.columns = {} if features is None else _features(features)
        self.spec: dict[str, Any] = {}
        # These only inform `auto`, so that naming the groups does not let the future leak.
        if times is not None:
            self.spec["split"] = {"times": self.add("time", times)}
        if groups is not None:
            self.spec.setdefault("split", {})["groups"] = self.add("group", groups)
        if ids is not None:
            self.spec["id_column"] = self.add("id", ids)
        elif index := _own_index(features):
            self.add("index", index)

    def add(self, name: str, column: Any) -> str:
        """The name that it gets. A string names a column that the table has already."""
        if isinstance(column, str):
            return column
        # The service tidies the spaces in a name, and looks names up in any letter case.
        name, taken = " ".join(name.split()), {own.casefold() for own in self.columns}
        while name.casefold() in taken:
            name += "_"
        self.columns[name] = flat(column)
        return name

    def add_target(self, actual: Any, *, as_classes: bool) -> None:
        if isinstance(actual, str):
            name, actual = actual, self.columns.pop(actual)
        else:
            name = str(getattr(flat(actual), "name", None) or "target")
        self.spec["target"] = self.add(name, labels(actual) if as_classes else actual)
        self._actual = flat(actual)

    def add_predictions(self, name: str, given: Any, classes: Sequence[Any] | None) -> Any:
        """One model's, as the spec's `predictions` lists them."""
        if not is_wide(given):
            column = self.add(name, given)
            if classes is not None and len(classes) == 2 and not self._names_classes(column):
                return {"name": name, "classes": {labels(classes)[1]: column}}
            return {"name": name, "column": column}
        columns = (
            [given[own] for own in given.columns]
            if is_frame(given)
            else [*columns_of(given).values()]
        )
        if classes is None:
            classes = given.columns if is_frame(given) else self._classes
        if len(names := labels(classes)) != len(columns):
            raise ValueError(
                f"{name} has {len(columns)} columns for {len(names)} classes. Say by `classes` "
                "which class each is for."
            )
        named = zip(names, columns, strict=True)
        return {"name": name, "classes": {own: self.add(f"{name} {own}", p) for own, p in named}}

    def _names_classes(self, column: str) -> bool:
        return set(cells(self.columns[column])) <= {*cells(self._actual), None}

    @property
    def _classes(self) -> list[Any]:
        """In scikit-learn's order."""
        return sorted(set(cells(self._actual)) - {None})


def is_wide(predictions: Any) -> bool:
    """Whether they are a probability for each class."""
    if isinstance(predictions, str):
        return False
    column = flat(predictions)
    return (
        len(column.shape) > 1 if hasattr(column, "shape") else isinstance(column[0], list | tuple)
    )


def labels(classes: Any) -> list[Any]:
    """As text, in which 1 and 1.0 are the same."""
    return [
        own
        if own is None
        else str(int(own) if isinstance(own, float) and own.is_integer() else own)
        for own in cells(flat(classes))
    ]


def _features(features: Any) -> dict[str, Any]:
    """What is no plain table is sent as ids of its rows' contents, so that copies still show."""
    if isinstance(features, Mapping) or is_frame(features):
        return columns_of(features)
    if hasattr(features, "tocsr"):
        rows = features.tocsr().sorted_indices()
        spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
        return _content_ids((rows.indices[at].tobytes(), rows.data[at].tobytes()) for at in spans)
    dimensions = getattr(features, "ndim", 1)
    if dimensions > 2 or (dimensions == 2 and features.shape[1] > _MOST_FEATURES):
        return _content_ids(hash(row.tobytes()) for row in features)
    columns = columns_of(features)
    is_text = "value" in columns and isinstance(columns["value"][0], str)
    return _content_ids(columns["value"]) if is_text else columns


def _own_index(features: Any) -> list[Any]:
    """A pandas frame's labels, by which its owner will look the worst rows up."""
    index = features.index if hasattr(features, "iloc") else None
    if index is None or any(index.names) or not index.is_unique:
        return []
    return cells(index) if index.inferred_type in ("integer", "string") else []


def _content_ids(contents: Any) -> dict[str, Any]:
    first: dict[Any, int] = {}
    return {"content_id": [first.setdefault(own, row) for row, own in enumerate(contents)]}
