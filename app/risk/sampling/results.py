"""What a simulation reports."""

from pydantic import Field

from app.risk.core import Estimate, Findings, Real, Result


class ChainLevel(Result):
    """One level of the search for the surrogate's tail."""

    probability: float
    loss: float
    acceptance: float


class SurrogateCandidate(Result):
    name: str
    error: float = Field(description="Cross-validated, weighting the tail; 1 is a constant's.")


class Tilt(Result):
    alpha: float
    theta: float = Field(description="Per standard deviation of the surrogate.")
    log_normaliser: float
    share: float


class ChainDiagnostics(Result):
    chains: int
    draws_per_chain: int
    acceptance: float
    effective_sample_size: float
    r_hat: Real
    nominal_share: float
    tilts: list[Tilt]
    traces: list[list[float]] = Field(description="The predicted loss along a few chains.")


class StageNotes(Result):
    """How a stage's points were chosen."""

    surrogate: str | None = None
    skill: float = 0
    guided: bool = False
    pool: int = 0
    refinements: int = 0
    candidates: list[SurrogateCandidate] = Field(default_factory=list)
    levels: list[ChainLevel] = Field(default_factory=list)
    mcmc: ChainDiagnostics | None = None


class SurrogateQuality(Result):
    model: str
    used: bool = Field(description="False if it predicted too little to guide the calls.")
    refinements: int = Field(description="How often it was retrained on calls that it had chosen.")
    pilot_correlation: float = Field(description="With pilot losses that it had not seen.")
    tail_correlation: float = Field(description="Spearman's, among the final calls in the tail.")
    tail_recall: float = Field(description="The share of the tail that it ranks in its own tail.")
    candidates: list[SurrogateCandidate]
    levels: list[ChainLevel]
    predicted: list[float] = Field(description="For a few hundred of the final calls.")
    observed: list[float]


class Contribution(Result):
    input: str
    share: Estimate = Field(description="The shares of all the inputs add up to 1.")
    amount: float | None = Field(
        description="For a sum: Euler's allocation. With the sum's constant, these add up to the "
        "measure."
    )


class MeasureResult(Result):
    type: str
    label: str
    alpha: float | None = None
    gamma: float | None = None
    shift: float | None = None
    level: float | None = None
    value: Estimate
    sampling_interval: Estimate | None = Field(
        None, description="With tail fits among the inputs: the interval, were they exact."
    )
    fit_interval: Estimate | None = Field(
        None, description="With tail fits among the inputs: the interval after endless calls."
    )
    contributions: list[Contribution] = Field(
        [], description="In the order of the inputs; empty where there is nothing to share out."
    )
    standard_error: float = Field(description="Of sampling alone.")
    gain: float | None = Field(
        description="The standard error of crude Monte Carlo with as many calls, over this one."
    )
    break_even_seconds: float | None = Field(
        description="The cost of a call above which the calls saved repay the method's overhead."
    )
    budget_for_precision: int | None = Field(
        description="The calls after which sampling error is within `precision` of the estimate."
    )


class TailPoint(Result):
    loss: float
    probability: Estimate


class Simulation(Findings):
    method: str
    confidence: float
    precision: float
    evaluations: int
    pilot_evaluations: int
    fit_evaluations: int = Field(0, description="The calls that measured the fits' uncertainty.")
    failed_evaluations: int
    stopped_early: bool = Field(False, description="Whether `stop_at_precision` saved calls.")
    is_sum: bool = Field(False, description="Whether the model is a weighted sum of its inputs.")
    measures: list[MeasureResult]
    effective_sample_size: float = Field(description="Kish's, of all the weights.")
    tail_alpha: float = Field(description="The tail probability that `tail_…` figures refer to.")
    tail_evaluations: int
    tail_effective_sample_size: float
    blind_spot: float = Field(
        description="A loss region that the surrogate knows nothing of may have been missed "
        "if its probability is below this."
    )
    surrogate: SurrogateQuality | None
    mcmc: ChainDiagnostics | None
    tail: list[TailPoint] = Field(description="The probability of exceeding each of some losses.")
