"""The request for a validation."""

from pydantic import Field

from app.features.scorecards.spec import OutcomeSpec
from app.resources.references import ScorecardId
from app.risk.core import Text
from app.risk.credit import ValidationOptions

SAMPLE_CARD = "sample:loans"


class ValidationSpec(ValidationOptions, OutcomeSpec):
    scorecard: ScorecardId = Field(
        description=f"A scorecard's id, or {SAMPLE_CARD} to try this out."
    )
    target: Text | None = Field(
        None, description="If null, the scorecard's own target, where the dataset has it."
    )
