"""Models of the sections that reproduce the five published studies. config/config.yaml holds their defaults."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from surrolab.config.benchmark import BenchmarkConfig
from surrolab.config.fields import ConfigModel, Integer, Number, UniqueList, require_pattern

Learner = Literal["boosting", "forest"]
TreeCounts = UniqueList[Annotated[Integer, Field(ge=1, le=100_000)]]
TreeDepths = UniqueList[Annotated[Integer, Field(ge=2, le=18)]]
TrainingSize = Annotated[Integer, Field(ge=10, le=4000)]


class ValidationConfig(ConfigModel):
    """Cross-validation on concrete and on the objectives of five test problems."""

    surrogates: UniqueList[
        Literal["kriging", "exact_gp", "sparse_gp", "forest", "rbf", "polynomial", "mars", "mixture"]
    ] = Field(description="The built-in surrogates to compare.")
    rows: Integer = Field(ge=30, le=1030, description="The number of rows sampled at random from concrete.")
    points: Integer = Field(ge=20, le=5000, description="The number of designs sampled from each problem.")
    folds: Integer = Field(ge=2, le=20, description="The number of folds.")


class ComparisonsConfig(ConfigModel):
    """The experiment behind Tables 1-6."""

    sizes: UniqueList[Annotated[Integer, Field(ge=5, le=2000)]] = Field(
        description="The training set sizes. The Gaussian process uses those up to 200, and needs at least one."
    )
    trees: Integer = Field(ge=2, le=10_000, description="The number of trees per forest (10,000 in the paper).")
    generations: Integer = Field(ge=2, le=1000, description="The number of NSGA-II generations (100 in the paper).")
    repetitions: Integer = Field(ge=1, le=1000, description="The number of runs per problem (30 in the paper).")
    block: Integer = Field(ge=1, le=1000, description="The number of runs per job.")

    @field_validator("sizes")
    @classmethod
    def _check_gp_size(cls, sizes: list[int]) -> list[int]:
        if min(sizes) > 200:
            raise ValueError(f"expected a size of at most 200 for the Gaussian process, got {sizes}")
        return sizes


class UncertaintyConfig(ConfigModel):
    """Surrogates, comparisons under uncertainty and GP-DEMO (Mlakar, Tušar and Filipič)."""

    validation: ValidationConfig
    comparisons: ComparisonsConfig
    race: BenchmarkConfig = Field(
        description="The multi-objective benchmark. The claims refer to the optimizers named `DEMO`, `GP-DEMO`, "
        "`GP-DEMO (forest)` and `GEC`."
    )


class MixturesConfig(ConfigModel):
    """Müller's mixture surrogates, weighted by Dempster-Shafer theory."""

    race: BenchmarkConfig = Field(
        description="It always includes the six `dixon_szego` problems, on which the claims are evaluated. The claims "
        "compare the entries of the method `mixture` by `rule` and `form`; `models: [kriging]` is kriging alone."
    )


class SolveBatchConfig(ConfigModel):
    """A batch of timed solves."""

    solver: Literal["branch_cut", "cvxpy", "cvxpy_rows"] = Field(
        description="Branch and cut, or Mišić's formulation on HiGHS, either complete or with row generation."
    )
    learner: Learner = Field(default="boosting", description="The learner whose models are solved.")
    sizes: TreeCounts | None = Field(default=None, description="A subset of the data set's `sizes`.")
    depths: TreeDepths | None = Field(default=None, description="A subset of the data set's `depths`.")
    time_limit: Number = Field(gt=0, description="The time limit per model, in seconds.")


class DatasetConfig(ConfigModel):
    """A data set on which ensembles are trained."""

    name: Annotated[str, require_pattern(r"\w[\w-]{0,39}", "up to 40 letters, digits, `_` and `-`")] = Field(
        description="The label in reports: letters, digits, `_` and `-`."
    )
    table: str | None = Field(default=None, description="A numeric table: `concrete`, `orexin` or a path.")
    target: str | None = Field(default=None, description="The column to predict and maximize. All others are inputs.")
    merck: str | None = Field(
        default=None, description="Instead of `table`, a set in the Merck archive, such as OX2 or 3A4."
    )
    splits: Integer = Field(
        ge=1, le=1000, description="The number of random 75/25 splits. A Merck set also has its published split."
    )
    groups_vary_in: list[str] | None = Field(
        default=None,
        description="Rows that agree, rounded to integers, in all inputs but these form a group. Boosting is then "
        "also tested on the same number of splits that hold out entire groups.",
    )
    sizes: TreeCounts | None = Field(default=None, description="Overrides the section's `sizes`.")
    depths: TreeDepths | None = Field(default=None, description="Overrides the section's `depths`.")
    learners: UniqueList[Learner] | None = Field(default=None, description="Overrides the section's `learners`.")
    solves: list[SolveBatchConfig] = Field(
        min_length=1,
        description="Batches of timed solves of the first split's models, by default of every size and depth.",
    )


class MerckConfig(ConfigModel):
    """The source of the Merck sets, if a data set needs them."""

    archive: str = Field(description="The path of the publisher's zip archive, if it was downloaded manually.")
    url: str = Field(description="The URL from which it is downloaded otherwise.")


class GridPointConfig(ConfigModel):
    """One model in the grid of sizes and depths."""

    trees: Integer = Field(description="One of the `sizes`.")
    depth: Integer = Field(description="One of the `depths`.")


class EnsembleProblemsConfig(ConfigModel):
    """The boosted models that are maximized to optimality and then serve as the benchmark's problems."""

    data: str = Field(description="The name of their data set.")
    models: UniqueList[GridPointConfig] = Field(description="Their positions in the grid.")
    distances: list[Annotated[Number, Field(ge=0)]] = Field(
        min_length=1,
        description="Each model is also maximized within these fractions of every input's range from a training row.",
    )


class TreesConfig(ConfigModel):
    """The study of tree ensembles. Depth includes the root, so depth 5 has four levels of splits."""

    sizes: TreeCounts = Field(description="The numbers of trees.")
    depths: TreeDepths = Field(description="The depths of the trees.")
    bins: Integer = Field(ge=2, le=65535, description="The maximum number of bins per input in training.")
    learners: UniqueList[Learner] = Field(description="Gradient boosting, a random forest, or both.")
    data: list[DatasetConfig] = Field(min_length=1, description="The data sets.")
    merck: MerckConfig
    problems: EnsembleProblemsConfig
    race: BenchmarkConfig


class BenchmarkInstancesConfig(ConfigModel):
    """The instances on which optimizers are benchmarked. Each training set gives one of each kind, and the truth."""

    training: TrainingSize = Field(description="The size of their training sets.")
    sets: Integer = Field(ge=1, le=100, description="The number of their training sets.")


class SimulationConfig(ConfigModel):
    """Simulation-based test functions (Zaefferer et al. 2017)."""

    landscapes: UniqueList[str] = Field(
        description="The true landscapes: `six6_tf8`, `intron_30C`, or paths of tables with the columns `sequence` "
        "and `fitness` that contain at least half of all sequences. Higher fitness is better."
    )
    aptamers: str | None = Field(
        description="The path of such a table of the slides' 4^10 aptamers (Rowe et al. 2010), or null. It is added "
        "to the landscapes, and the slides' figures are checked against it.",
    )
    training: UniqueList[TrainingSize] = Field(description="The training set sizes. The slides use 100.")
    sets: Integer = Field(ge=1, le=1000, description="The number of training sets of each size.")
    instances: Integer = Field(ge=1, le=1000, description="The number of simulations of each kind per training set.")
    points: Integer = Field(
        ge=1, le=6000, description="m, the number of points that the slides' method simulates and interpolates."
    )
    raced: BenchmarkInstancesConfig
    race: BenchmarkConfig


class StatisticsConfig(ConfigModel):
    """How the ranking of multi-objective optimizers depends on the quality indicator (Eftimov and Korošec)."""

    race: BenchmarkConfig
