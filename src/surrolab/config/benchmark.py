"""Models of a benchmark (the key `race`) and of the components that it names."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from surrolab.config.fields import (
    BY_YAML_TYPE,
    MAPPING,
    NUMBER,
    STRING,
    VARIABLES_DESCRIPTION,
    Bounds,
    Candidates,
    ConfigModel,
    Integer,
    Limits,
    Number,
    UniqueList,
    Variable,
    require_pattern,
)

Shorthand = Annotated[str, STRING]  # a component with no key but the one that names its code
Files = Annotated[
    dict[str, str],
    Field(description="Keyword arguments that are paths. A change to such a file reruns the jobs that read it."),
]


class ComponentConfig(ConfigModel):
    """The keys that optimizers, problems and surrogates share."""

    name: str | None = Field(default=None, min_length=1, max_length=100, description="The label in reports.")
    options: dict[str, Any] = Field(default={}, description="Keyword arguments for the code.")


class OptimizerConfig(ComponentConfig):
    """An optimizer of a benchmark."""

    method: str = Field(description="A built-in method or baseline, or your code as `file.py:name` or `module:name`.")
    files: Files = {}
    grid: dict[str, UniqueList[Any]] = Field(
        default={}, description="Lists of values by option. Each combination is an optimizer, named after its values."
    )


class ProblemConfig(ComponentConfig):
    """A problem of a benchmark, or a suite of problems."""

    source: str = Field(
        description="A built-in problem or suite, or your code as `file.py:name` or `module:name`. With `bounds` or "
        "`variables` the code is a function of one design; otherwise it is, or returns, a surrolab or pymoo problem "
        "or a list of them."
    )
    files: Files = {}
    bounds: list[Bounds] | None = Field(
        default=None, min_length=1, description="`[low, high]` for each input of a function that takes an array."
    )
    variables: dict[str, Variable] | None = Field(default=None, min_length=1, description=VARIABLES_DESCRIPTION)
    limits: Limits = []
    candidates: Candidates = None
    objectives: Integer = Field(default=1, ge=1, description="The number of objectives that the function returns.")
    constraints: Integer = Field(
        default=0,
        ge=0,
        description="The number of constraint values after them. A design is feasible if all are at most 0.",
    )
    maximize: bool = Field(default=False, description="Whether the function's objectives are maximized.")
    optimum: Number | None = Field(default=None, description="The function's optimal value, if it is known.")

    @model_validator(mode="after")
    def _check_function_keys(self) -> Self:
        function_keys = sorted(self.model_fields_set - {"name", "options", "source", "files"})
        if function_keys and (":" not in self.source or (self.bounds is None) == (self.variables is None)):
            raise ValueError(
                f"`{function_keys[0]}` applies only to a user-defined function with either `bounds` or `variables`, "
                f"got source={self.source!r} with the keys {', '.join(function_keys)}"
            )
        return self


class ScaleConfig(ConfigModel):
    """The points between which the fronts of one problem are normalized."""

    ideal: list[Number] | None = Field(default=None, description="The best value of each objective, as minimized.")
    nadir: list[Number] | None = Field(default=None, description="The worst value of each objective, as minimized.")


class BenchmarkConfig(ConfigModel):
    """A benchmark, in which every optimizer runs on every problem."""

    optimizers: list[Annotated[Shorthand | Annotated[OptimizerConfig, MAPPING], BY_YAML_TYPE]] = Field(
        min_length=1, description="Each is a `method` alone, or has the keys below."
    )
    problems: list[Annotated[Shorthand | Annotated[ProblemConfig, MAPPING], BY_YAML_TYPE]] = Field(
        default=[],
        description="Each is a `source` alone, or has the keys below. One job runs a block on a whole suite, or on one "
        "function of `bbob` or `pymoo`.",
    )
    budget: Integer = Field(ge=1, le=1_000_000, description="The maximum number of evaluations per run.")
    repetitions: Integer = Field(
        ge=1,
        le=10_000,
        description="The number of runs of each optimizer on each problem, or on each instance.",
    )
    block: Integer = Field(
        ge=1,
        le=10_000,
        description="The number of repetitions per job, at most `repetitions`. Only complete blocks are run, so "
        "raising `repetitions` beyond it reruns none. Use 1 for slow problems.",
    )
    timeout: Number = Field(
        default=3600, gt=0, le=2_000_000, description="The seconds after which a run is terminated and reported."
    )
    imported: list[str] = Field(
        default=[],
        description="The paths of runs that were made elsewhere: tables, or directories or archives of IOHprofiler or "
        "COCO logs.",
    )
    control: str | None = Field(
        default=None,
        description="The optimizer that all others are tested against. By default, all pairs are tested and the "
        "tables refer to the best.",
    )
    precision: Number | None = Field(
        default=None, ge=0, description="The difference below which results tie. By default 1e-8 on BBOB, otherwise 0."
    )
    scales: dict[str, ScaleConfig] = Field(
        default={},
        description="By problem, the points between which fronts are normalized. By default they are those of the "
        "non-dominated front of all runs. The hypervolume's reference point lies 10% beyond the nadir.",
    )

    @model_validator(mode="after")
    def _check_optimizer_count(self) -> Self:
        first = self.optimizers[0]
        has_variants = isinstance(first, OptimizerConfig) and any(len(values) > 1 for values in first.grid.values())
        if len(self.optimizers) + len(self.imported) + has_variants < 2:
            raise ValueError("expected at least 2 `optimizers`, counting grid points and `imported` runs, got 1")
        return self


class UserBenchmarkConfig(BenchmarkConfig):
    """A benchmark, in which every optimizer runs on every problem."""

    budget: Annotated[
        Annotated[Integer, Field(ge=1, le=1_000_000), NUMBER]
        | Annotated[str, require_pattern(r"[1-9]\d* ?\* ?dimension", "a number or `100 * dimension`"), STRING],
        BY_YAML_TYPE,
    ] = Field(  # type: ignore[assignment]
        description="The maximum number of evaluations per run. Under `race` and `races`, it may be a multiple of the "
        "number of variables, such as `100 * dimension`."
    )
