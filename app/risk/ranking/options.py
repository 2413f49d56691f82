"""How alternatives are to be compared."""

from typing import Annotated, Literal

from pydantic import Field

from app.risk.core import Confidence, Number, Seed, Spec
from app.risk.tails import Threshold

Measure = Literal["mean_sd", "mean_var"]
Basis = Literal["level", "excess"]
Form = Literal["gpd", "empirical"]

MOST_ALTERNATIVES = 500


class RankingOptions(Spec):
    measure: Measure | None = Field(
        None,
        description="What is weighed against the tail's mean: by default the VaR for the basis "
        "`level`, and the SD for `excess`.",
    )
    alpha: Number = Field(0.01, ge=1e-12, lt=1, description="The VaR's tail probability.")
    theta: Literal["auto"] | Annotated[Number, Field(ge=0, le=1)] = Field(
        "auto", description="The weight of the SD or VaR; the mean has the rest."
    )
    basis: Basis | None = Field(
        None,
        description="`level` compares the values themselves, and is the default with data. "
        "`excess` compares only how far each alternative goes beyond its own threshold.",
    )
    tail_fraction: Number = Field(
        0.1, ge=1e-6, le=1, description="The worst fraction of each alternative that is compared."
    )
    threshold: Threshold | None = Field(
        None,
        description="Where each GPD starts: by default `auto`, or for excesses at `tail_fraction`.",
    )
    form: Form = Field("gpd", description="`empirical` takes the values as they are, unfitted.")
    bootstrap: int = Field(10_000, strict=True, ge=0, le=100_000, description="Replicates.")
    paired: Literal["auto"] | bool = Field(
        "auto",
        description="Resample alternatives with as many values together, as errors on the same "
        "rows. `auto` does where they rise and fall together, unless that is from sorting.",
    )
    confidence: Confidence = 0.95
    seed: Seed = 0

    def measure_for(self, basis: Basis) -> Measure:
        """An SD can fall as the values rise, so it is no default for comparing their levels."""
        return self.measure or ("mean_var" if basis == "level" else "mean_sd")
