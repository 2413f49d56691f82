"""Which columns say what in a table of lifetimes."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from app.risk.core import Confidence, Number, Spec, Text

MOST_COMPETING = 9

Status = StrictBool | Number | Text


class SurvivalOptions(Spec):
    duration: Text = Field(
        description="The column of times to the exit or to the last sighting. With `start`, it is "
        "when the row stops."
    )
    event: Text = Field(description="The column that says how each row ended.")
    event_value: Status | None = Field(None, description="What marks the event, unless 1 or true.")
    competing: Annotated[list[Status], Field(max_length=MOST_COMPETING)] | None = Field(
        None,
        description="Exits after which the event cannot happen: values of `event`, or columns of "
        "flags. `[]` says that there are none.",
    )
    censored_value: Status | Annotated[list[Status], Field(max_length=100)] | None = Field(
        None,
        description='What marks a row that was still at risk, with "" for an empty cell. Without '
        "`competing`, every other value competes.",
    )
    start: Text | Literal[0] | None = Field(
        None,
        description="The column of times at which rows start: a late entry, or a period. 0 says "
        "that each row is a whole life, watched from time 0.",
    )
    subject: Text | None = Field(None, description="The column that says whose row it is.")
    strata: Text | None = Field(
        None, description="A column whose values each get a baseline hazard of their own."
    )
    penalty: Number = Field(
        0, ge=0, le=1e6, description="Ridge penalty on the standardised coefficients."
    )
    confidence: Confidence = 0.95
