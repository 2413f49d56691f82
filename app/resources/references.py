"""Fields that hold the id of something stored say so by their type."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, ValidationInfo

from app.risk.core import Text


class Reference(str):
    """An id, with the kind of thing that it names and the field that held it."""

    kind: str
    field: str


def _refers_to(kind: str) -> AfterValidator:
    def marked(id: str, info: ValidationInfo) -> Reference:
        reference = Reference(id)
        reference.kind, reference.field = kind, info.field_name or kind
        return reference

    return AfterValidator(marked)


_Id = Annotated[Text, Field(json_schema_extra={"x-reference": True})]

DatasetId = Annotated[_Id, _refers_to("datasets")]
TailFitId = Annotated[_Id, _refers_to("tail-fits")]
AssessmentId = Annotated[_Id, _refers_to("assessments")]
BoundsId = Annotated[_Id, _refers_to("bounds")]
SimulationId = Annotated[_Id, _refers_to("simulations")]
ScorecardId = Annotated[_Id, _refers_to("scorecards")]
ValidationId = Annotated[_Id, _refers_to("validations")]


def references_in(value: object) -> Iterator[Reference]:
    """Those of a spec, at any depth."""
    if isinstance(value, Reference):
        yield value
    elif isinstance(value, BaseModel):
        for _, field in value:
            yield from references_in(field)
    elif isinstance(value, list) and value and isinstance(value[0], BaseModel):
        for item in value:
            yield from references_in(item)
