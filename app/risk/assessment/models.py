"""The scikit-learn models that may be assessed, with their parameters and its defaults."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from app.risk.core import Number, Seed, Spec, Text

Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
Several = Annotated[int, Field(strict=True, ge=2, le=1_000_000)]
Steps = Annotated[int, Field(strict=True, ge=1, le=10_000)]
Share = Annotated[Number, Field(gt=0, le=1)]
Penalty = Annotated[Number, Field(ge=0, le=1e12)]
Positive = Annotated[Number, Field(ge=1e-12, le=1e12)]
MaxFeatures = Count | Share | Literal["sqrt", "log2"] | None


class LinearParams(Spec):
    """Least squares has nothing to set."""


class RidgeParams(Spec):
    alpha: Penalty = 1.0


class LassoParams(Spec):
    alpha: Positive = 1.0
    max_iter: Count = 1000


class LogisticParams(Spec):
    C: Positive = 1.0
    class_weight: Literal["balanced"] | None = None
    max_iter: Count = 1000


class KnnParams(Spec):
    n_neighbors: Steps = 5
    weights: Literal["uniform", "distance"] = "uniform"
    p: Literal[1, 2] = 2


class SvmParams(Spec):
    C: Positive = 1.0
    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = "rbf"
    gamma: Positive | Literal["scale", "auto"] = "scale"
    degree: int = Field(3, strict=True, ge=1, le=10)
    epsilon: Penalty = Field(0.1, description="For regression, in SDs of the target.")


class DecisionTreeParams(Spec):
    max_depth: Steps | None = None
    min_samples_split: Several = 2
    min_samples_leaf: Count = 1
    max_leaf_nodes: Several | None = None
    max_features: MaxFeatures = None
    random_state: Seed | None = Field(None, description="By default it changes with the round.")


class RandomForestParams(DecisionTreeParams):
    n_estimators: Steps = 100
    max_features: MaxFeatures | Literal["auto"] = Field(  # type: ignore[assignment]
        "auto", description="`auto` is all of them for regression and `sqrt` for classes."
    )
    bootstrap: bool = True


class GradientBoostingParams(DecisionTreeParams):
    n_estimators: Steps = 100
    learning_rate: Share = 0.1
    max_depth: Steps | None = 3
    subsample: Share = 1.0


class HistGradientBoostingParams(Spec):
    max_iter: Steps = 100
    learning_rate: Share = 0.1
    max_depth: Steps | None = None
    max_leaf_nodes: Several | None = 31
    min_samples_leaf: Count = 20
    l2_regularization: Penalty = 0.0
    random_state: Seed | None = None


class MlpParams(Spec):
    hidden_layer_sizes: list[Annotated[int, Field(strict=True, ge=1, le=2048)]] = Field(
        [100], min_length=1, max_length=8
    )
    activation: Literal["relu", "tanh", "logistic", "identity"] = "relu"
    solver: Literal["adam", "lbfgs", "sgd"] = "adam"
    alpha: Penalty = 1e-4
    learning_rate_init: Share = 1e-3
    max_iter: Steps = 200
    early_stopping: bool = False
    random_state: Seed | None = None


class Learner(Spec):
    # Where scikit-learn keeps the estimator for numbers and the one for classes.
    regressor: ClassVar[str | None] = None
    classifier: ClassVar[str | None] = None

    type: Any
    params: Any
    name: Text | None = Field(None, description="Tells models of one type apart in the result.")

    @property
    def is_external(self) -> bool:
        return bool(self.type == "external")

    def predicts(self, *, classes: bool) -> bool:
        return self.is_external or bool(self.classifier if classes else self.regressor)


class ExternalLearner(Learner):
    """The caller fetches batches of splits, trains on each and returns the predictions."""

    type: Literal["external"]
    params: None = Field(None, exclude=True, description="They stay with the caller.")


class LinearLearner(Learner):
    regressor = "linear_model.LinearRegression"
    type: Literal["linear"]
    params: LinearParams = LinearParams()


class RidgeLearner(Learner):
    regressor = "linear_model.Ridge"
    type: Literal["ridge"]
    params: RidgeParams = RidgeParams()


class LassoLearner(Learner):
    regressor = "linear_model.Lasso"
    type: Literal["lasso"]
    params: LassoParams = LassoParams()


class LogisticLearner(Learner):
    classifier = "linear_model.LogisticRegression"
    type: Literal["logistic"]
    params: LogisticParams = LogisticParams()


class KnnLearner(Learner):
    regressor = "neighbors.KNeighborsRegressor"
    classifier = "neighbors.KNeighborsClassifier"
    type: Literal["knn"]
    params: KnnParams = KnnParams()


class SvmLearner(Learner):
    regressor = "svm.SVR"
    classifier = "svm.SVC"
    type: Literal["svm"]
    params: SvmParams = SvmParams()


class DecisionTreeLearner(Learner):
    regressor = "tree.DecisionTreeRegressor"
    classifier = "tree.DecisionTreeClassifier"
    type: Literal["decision_tree"]
    params: DecisionTreeParams = DecisionTreeParams()


class RandomForestLearner(Learner):
    regressor = DecisionTreeLearner.regressor
    classifier = DecisionTreeLearner.classifier
    type: Literal["random_forest"]
    params: RandomForestParams = RandomForestParams()


class GradientBoostingLearner(Learner):
    regressor = "ensemble.GradientBoostingRegressor"
    classifier = "ensemble.GradientBoostingClassifier"
    type: Literal["gradient_boosting"]
    params: GradientBoostingParams = GradientBoostingParams()


class HistGradientBoostingLearner(Learner):
    regressor = "ensemble.HistGradientBoostingRegressor"
    classifier = "ensemble.HistGradientBoostingClassifier"
    type: Literal["hist_gradient_boosting"]
    params: HistGradientBoostingParams = HistGradientBoostingParams()


class MlpLearner(Learner):
    regressor = "neural_network.MLPRegressor"
    classifier = "neural_network.MLPClassifier"
    type: Literal["mlp"]
    params: MlpParams = MlpParams()


AnyLearner = Annotated[
    LinearLearner
    | RidgeLearner
    | LassoLearner
    | LogisticLearner
    | KnnLearner
    | SvmLearner
    | DecisionTreeLearner
    | RandomForestLearner
    | GradientBoostingLearner
    | HistGradientBoostingLearner
    | MlpLearner
    | ExternalLearner,
    Field(discriminator="type"),
]
