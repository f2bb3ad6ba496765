"""Models of the files that users write: a study, the job of `optimize` and the plan of `suggest`.

tools/write_reference.py generates docs/config.md from their docstrings, descriptions and defaults.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from surrolab.config.benchmark import BenchmarkConfig, ComponentConfig, Shorthand, UserBenchmarkConfig
from surrolab.config.fields import (
    BY_YAML_TYPE,
    LIST,
    MAPPING,
    STRING,
    Candidates,
    ConfigModel,
    Direction,
    Duration,
    Integer,
    Level,
    Limits,
    Number,
    Objective,
    UniqueList,
    Variables,
    require_pattern,
)
from surrolab.config.sections import MixturesConfig, SimulationConfig, StatisticsConfig, TreesConfig, UncertaintyConfig

# The license must be the subject or object of the failure: "mesh failed, releasing license" does not match.
LICENSE_ERROR_PATTERN = (
    r"licen[cs](e|es|ing)\b(?! +(checked|released|returned|granted|acquired|ok\b))( +[\w@.'-]+){0,5}?:? +"
    r"(errors?|fail\w*|denied|refused|expired|unavailable|unreachable|in use|outage|timed out|down|exceeded|exhausted"
    r"|not (available|found|responding|running))\b"
    r"|\b(no|insufficient|not enough|out of|invalid|expired|lost|waiting for)( +[\w-]+){0,2} +licen[cs]es?\b"
    r"|\b(unable to|cannot|can't|could not|couldn't|failed to|error|failure)(?! +(releas|return))"
    r"( +[\w-]+){0,5} +licen[cs]e"
    r"|licensed number of users|\bflex(lm|net)\b.*\b(error|fail)"
)
_RESERVED_SBATCH_OPTIONS = {"array", "clusters", "error", "job-name", "output", "parsable", "quiet", "requeue", "wait"}
Word = Annotated[str, BeforeValidator(str), require_pattern(r"\S+", "a name without whitespace")]
RelativePath = Annotated[str, require_pattern(r"(?!/|(.*/)?\.\.(/|$)).+", "a relative path without `..`")]


class SuggestPlan(ConfigModel):
    """The file that `surrolab suggest --plan` reads."""

    objectives: dict[str, Objective] = Field(
        default={},
        description="Result columns or formulas, each `minimize`, `maximize`, `{target: 7}` or `{target: [6, 8]}`.",
    )
    constraints: list[str] = Field(
        default=[], description="Output constraints on result columns or formulas, such as `strength >= 40`."
    )
    formulas: dict[str, str] = Field(
        default={},
        description="Outputs that are known linear functions of the inputs, such as a cost. They are not modeled.",
    )
    inputs: list[str] = Field(
        default=[], description="The input columns. By default, all that are not results or ignored."
    )
    ignore: list[str] = Field(default=[], description="Columns that are not inputs.")
    sheet: str | None = Field(default=None, description="The workbook's sheet. By default, the one with these columns.")
    variables: Variables = {}
    limits: Limits = []


class RetryConfig(ConfigModel):
    """Which failures are transient, and how they are retried."""

    times: Integer = Field(
        default=5, ge=0, le=100, description="The number of retries of one design before the run stops."
    )
    wait: Duration = Field(
        default=30.0, ge=0, description="The delay before the first retry. It doubles with each retry."
    )
    statuses: list[Annotated[Integer, Field(ge=1)]] = Field(
        default=[75], description="The exit codes of transient failures. 75 is `EX_TEMPFAIL` in sysexits.h."
    )
    messages: list[str] = Field(
        default_factory=lambda: [LICENSE_ERROR_PATTERN],
        description="Case-insensitive regular expressions, searched for in the last ten lines of each log. The "
        "default matches a line that reports a license error.",
    )


class SlurmConfig(ConfigModel):
    """The SLURM job in which each evaluation runs."""

    partition: Word | None = Field(default=None, description="The partition. By default, the cluster's.")
    account: Word | None = Field(default=None, description="The account that is charged.")
    time: Duration | None = Field(
        default=None,
        ge=60,
        description="The job's time limit. By default `timeout` plus 2 minutes or, without one, the partition's.",
    )
    cores: Integer = Field(default=1, ge=1, description="The CPUs of one evaluation.")
    memory: (
        Annotated[
            str, BeforeValidator(str), require_pattern(r"\d+ ?[KMGT](i?B)?", "an integer with a unit, such as `16 GB`")
        ]
        | None
    ) = Field(default=None, description="The memory of one evaluation, such as `16 GB` or `500M`.")
    setup: list[str] = Field(
        default=[], description="Shell lines that run in the job before the command, such as `module load openfoam`."
    )
    options: dict[Annotated[str, require_pattern(r"[a-z][a-z_-]*", "a long option without `--`")], Level] = Field(
        default={}, description="Further options of `sbatch`, such as `{qos: long, gres: 'gpu:1', exclusive: true}`."
    )
    executor: Literal["slurm", "local", "auto"] = Field(
        default="slurm",
        description="`local` runs the jobs on this machine, through submitit's local executor. `auto` does so only "
        "if `squeue` is missing or fails.",
    )

    @model_validator(mode="before")
    @classmethod
    def _parse_time(cls, value: Any) -> Any:
        """Accept SLURM's [D-]HH:MM:SS. Reject a bare number, which is minutes to SLURM and seconds elsewhere."""
        text = str(value.get("time")) if isinstance(value, dict) else ""
        if re.fullmatch(r"[\d.]+", text):
            raise ValueError(f"expected `time` with a unit, such as `90 min` or `2 h`, got {text}")
        if match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
            days, hours, minutes, seconds = map(int, match.groups(default="0"))
            return value | {"time": 86400 * days + 3600 * hours + 60 * minutes + seconds}
        return value

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        for key, value in self.options.items():
            if key.replace("_", "-") in _RESERVED_SBATCH_OPTIONS or "\n" in str(value):
                raise ValueError(f"`options` cannot set {key} to {value!r}, since the jobs could not be tracked")
        return self


class OutputConfig(ConfigModel):
    """Where an output is read, if not from `result.json`."""

    file: RelativePath | None = Field(
        default=None, description="A file in the evaluation's directory. With a `pattern`, by default `stdout.log`."
    )
    column: str | None = Field(default=None, description="The column of a CSV `file`. By default, the output's name.")
    pattern: str | None = Field(
        default=None,
        min_length=1,
        description="A regular expression. The value is the number after the match, or in its one group.",
    )
    take: Literal["last", "first", "min", "max", "mean"] = Field(
        default="last", description="Which of several rows or matches gives the value."
    )

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if not (self.pattern or self.file) or (self.pattern and self.column):
            raise ValueError("expected either a `pattern`, or a CSV `file` and optionally its `column`")
        try:
            group_count = re.compile((self.pattern or "").encode()).groups
        except re.PatternError as error:
            raise ValueError(f"the pattern '{self.pattern}' is not a regular expression: {error}") from None
        if group_count > 1:
            raise ValueError(f"expected at most one group in '{self.pattern}', got {group_count}; write (?:...)")
        return self


class FidelityConfig(ConfigModel):
    """Multi-fidelity optimization. Only results at the `target` level are reported as best."""

    variable: str = Field(description="The variable, with `choices` or `levels`, that selects the fidelity.")
    target: Level = Field(description="The level whose results count. It must be the most expensive one.")
    costs: dict[Any, Number] = Field(description="The cost of an evaluation at each level, in units of `budget`.")


class JobConfig(ConfigModel):
    """The file that `surrolab optimize` reads. Paths are relative to its directory."""

    command: Annotated[
        Annotated[str, require_pattern(r"(?s)\s*\S.*", "a program and its arguments"), STRING]
        | Annotated[list[str], Field(min_length=1), LIST],
        BY_YAML_TYPE,
    ] = Field(
        description="The program and its arguments. `{name}` is a variable's value and `{here}` the job file's "
        "directory. It runs without a shell in the evaluation's directory, which contains `inputs.json`, and writes "
        "`result.json`."
    )
    template: str | None = Field(
        default=None, description="A directory that is copied to create each evaluation's directory."
    )
    substitute: list[RelativePath] = Field(
        default=[],
        description="The template's files, or glob patterns, in which `{name}` and `{name:10.3f}` are replaced.",
    )
    outputs: dict[str, OutputConfig] = Field(
        default={}, description="The outputs that are read from a CSV file or a log instead of `result.json`, by name."
    )
    variables: Variables = Field(min_length=1)
    limits: Limits = []
    candidates: Candidates = None
    objectives: dict[str, Objective] = Field(
        min_length=1, description="Outputs by name, each `minimize`, `maximize`, `{target: 7}` or `{target: [6, 8]}`."
    )
    constraints: list[str] = Field(
        default=[], description="Output constraints, such as `stress <= 200` or `6 <= pH <= 8`."
    )
    budget: Integer = Field(
        ge=1, le=10_000, description="The total number of evaluations or, with `fidelity`, their total cost."
    )
    fidelity: FidelityConfig | None = Field(
        default=None, description="Levels of accuracy, among which the optimizer chooses."
    )
    workers: Integer = Field(default=1, ge=1, le=1000, description="The number of commands that run concurrently.")
    timeout: Duration | None = Field(
        default=None, gt=0, description="The time after which a command is terminated and its evaluation fails."
    )
    first: list[dict[str, Any]] = Field(
        default=[], description="Initial designs to evaluate before any other, such as the one currently in use."
    )
    warm_start: str | None = Field(
        default=None,
        description="The path of a table of earlier results, with a column for each variable and output. They use no "
        "budget.",
    )
    target: Number | None = Field(default=None, description="Stop when a feasible design reaches this objective value.")
    time_limit: Duration | None = Field(
        default=None, gt=0, description="Start no evaluation after the run has taken this long."
    )
    patience: Integer = Field(default=10, ge=1, description="Stop after this many consecutive failures.")
    retry: RetryConfig = Field(default_factory=RetryConfig)
    slurm: SlurmConfig | None = Field(default=None, description="Run each evaluation as a SLURM job.")
    journal: str | None = Field(
        default=None,
        min_length=1,
        description="The journal's path. By default, the job file's with the suffix `.jsonl`.",
    )
    method: str | None = Field(
        default=None, description="The optimizer. By default `kriging` or, for several objectives, `kriging_pareto`."
    )
    options: dict[str, Any] = Field(default={}, description="Keyword arguments for the method, such as `noisy: true`.")
    seed: Integer = Field(default=0, ge=0, description="The random seed. With one worker, equal seeds give equal runs.")


class SurrogateConfig(ComponentConfig):
    """A regressor that the advice section ranks."""

    model: str = Field(
        description="A built-in surrogate or, as `module:name` or `file.py:name`, a scikit-learn regressor: its "
        "class, an instance, or a function that returns one."
    )


class AdviceConfig(ConfigModel):
    """A recommendation of an optimizer for the problem behind a table of past experiments."""

    table: str | None = Field(
        default=None, description="The path of a CSV file or workbook with one experiment per row, or `concrete`."
    )
    sheet: str | None = Field(
        default=None, description="The workbook's sheet. By default, the one that contains `target`."
    )
    target: str | None = Field(default=None, description="The result column.")
    direction: Direction | None = Field(default=None, description="The direction in which `target` is optimized.")
    inputs: UniqueList[str] | None = Field(default=None, description="The columns that an experimenter sets.")
    variables: Variables = {}
    limits: Limits = []
    surrogates: list[Annotated[Shorthand | Annotated[SurrogateConfig, MAPPING], BY_YAML_TYPE]] = Field(
        min_length=1, description="The regressors to rank. Each is a `model` alone, or has the keys below."
    )
    timeout: Duration = Field(
        gt=0, description="The time after which a surrogate's cross-validation is terminated and reported as failed."
    )
    distance: Number = Field(
        ge=0,
        le=1,
        description="The tree ensemble is optimized within this fraction of each input's observed range from a row.",
    )
    time_limit: Number = Field(
        gt=0, description="The seconds after which that optimization returns its incumbent and a bound."
    )
    simulations: Integer = Field(ge=1, le=100, description="The number of test problems simulated from the table.")
    race: BenchmarkConfig = Field(description="It takes no `problems`.")

    @model_validator(mode="after")
    def _check_table_keys(self) -> Self:
        missing_keys = [key for key in ("target", "direction", "inputs") if getattr(self, key) is None]
        if self.table is not None and missing_keys:
            raise ValueError(f"the key {missing_keys[0]!r} is required with `table`")
        return self


class RankingConfig(ConfigModel):
    """The statistical test by which every benchmark is ranked."""

    test: Literal["ks", "ad"] = Field(description="The two-sample test: Kolmogorov-Smirnov or Anderson-Darling.")
    alpha: Number = Field(gt=0, lt=1, description="The significance level.")


class StudyConfig(ConfigModel):
    """The configuration of the workflow. config/config.yaml holds the defaults of its required keys."""

    study: Annotated[
        str, require_pattern(r"(?i)(?!template$)\w[\w-]{0,63}", "up to 64 letters, digits, `_` and `-`, not 'template'")
    ] = Field(
        description="The name of the directories under results/ and reports/: letters, digits, `_` and `-`, and not "
        "`template`."
    )
    title: str = Field(description="The paper's title.")
    seed: Integer = Field(ge=0, description="Every random generator is seeded by this and by the name of its purpose.")
    sections: UniqueList[Literal["uncertainty", "mixtures", "trees", "simulation", "statistics", "race", "advice"]] = (
        Field(description="The sections to run, in the paper's order. Each is configured under the key of its name.")
    )
    manuscript: str | None = Field(
        default=None,
        description="The path of your own Typst document, which is typeset instead of the generated paper.",
    )
    ranking: RankingConfig
    race: UserBenchmarkConfig
    races: dict[str, UserBenchmarkConfig] = Field(
        default={},
        description="Several benchmarks by name, which the section `race` runs instead of one. Each takes the keys "
        "that it omits from `race`.",
    )
    advice: AdviceConfig
    uncertainty: UncertaintyConfig
    mixtures: MixturesConfig
    trees: TreesConfig
    simulation: SimulationConfig
    statistics: StatisticsConfig

    @model_validator(mode="before")
    @classmethod
    def _inherit_race_keys(cls, value: Any) -> Any:
        if not (isinstance(value, dict) and all(isinstance(value.get(key), dict) for key in ("race", "races"))):
            return value
        races = {
            name: value["race"] | keys if isinstance(keys, dict) else keys for name, keys in value["races"].items()
        }
        return value | {"races": races}

    @model_validator(mode="after")
    def _check_race_names(self) -> Self:
        for name in self.races:
            if not re.fullmatch("[a-z][a-z0-9_]{0,39}", name) or (name in type(self).model_fields):
                raise ValueError(
                    f"races: expected names of lowercase letters, digits and `_` that are not config keys, got {name!r}"
                )
        return self
