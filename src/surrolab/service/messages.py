"""JSON schemas of DSCTool's requests and responses. Numbers may be strings, as its R clients send them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

type NonEmptyList[Item] = Annotated[list[Item], Field(min_length=1, fail_fast=True)]
type Name = Annotated[str, Field(max_length=500)]


class Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, ser_json_inf_nan="strings")


class Method(Message):
    name: Name
    alpha: float = Field(default=0.05, gt=0, lt=1)


class ProblemSample(Message):
    name: Name
    data: NonEmptyList[float] = Field(description="One value for each run; smaller is better.")


class AlgorithmSamples(Message):
    algorithm: Name
    problems: NonEmptyList[ProblemSample]


class RankRequest(Message):
    method: Method = Field(description="The name is KS or AD.")
    epsilon: FiniteFloat = Field(0, ge=0, description="Practical DSC: the tolerance for equal values.")
    monte_carlo_iterations: int = Field(0, ge=0, description="Random pairings of the runs; 0 pairs them in order.")
    data: NonEmptyList[AlgorithmSamples]


class ProblemSets(Message):
    name: Name
    data: NonEmptyList[Annotated[list[NonEmptyList[FiniteFloat]], Field(fail_fast=True)]] = Field(
        description="For each run, its points, whose objectives are minimized. A run may have none."
    )


class AlgorithmSets(Message):
    algorithm: Name
    problems: NonEmptyList[ProblemSets]


class MultiobjectiveRequest(Message):
    method: Method = Field(Method(name="energy"), description="The test is always the energy test.")
    indicator: Name | None = Field(None, description="Orders algorithms that differ: hypervolume, igd_plus or epsilon.")
    data: NonEmptyList[AlgorithmSets]


class AlgorithmRank(Message):
    algorithm: Name
    rank: FiniteFloat


class ProblemRanks(Message):
    problem: Name
    result: NonEmptyList[AlgorithmRank]


class EnsembleRequest(Message):
    method: Method | Name = Field(description="average, hierarchical or data-driven.")
    ensembles: dict[Name, NonEmptyList[ProblemRanks]] = Field(
        max_length=100, description="Each indicator's ranked matrix."
    )


class RankResult(Message):
    valid_methods: list[str]
    ranked_matrix: list[ProblemRanks]
    number_algorithms: int
    parametric_tests: bool = False
    notes: list[str] | None = Field(None, description="Present when there are too few runs. DSCTool has no such key.")


class OmnibusRequest(Message):
    method: Method = Field(description="The name is one of the ranking's valid_methods.")
    ranked_matrix: NonEmptyList[ProblemRanks]
    number_algorithms: int | None = None


class AlgorithmMean(Message):
    algorithm: Name
    mean: float = Field(ge=0, le=1e9)


class OmnibusResult(Message):
    message: str
    p_value: float
    t: float
    method: Method
    algorithm_means: list[AlgorithmMean]


class PosthocRequest(Message):
    method: Method
    algorithm_means: NonEmptyList[AlgorithmMean]
    k: int = Field(description="The number of algorithms.")
    n: int = Field(ge=1, le=10**9, description="The number of problems.")
    base_algorithm: Name


class AlgorithmValue(Message):
    algorithm: Name
    value: float


class PosthocColumn(Message):
    name: Literal["ZValue", "UnadjustedPValue", "Holm", "Hochberg"]
    algorithms: list[AlgorithmValue]


class PosthocColumns(Message):
    adjusted_p_values: list[PosthocColumn]


class Response[Item](Message):
    result: Item
    success: bool = True


class ErrorResponse(Message):
    message: str = Field(description="The cause of the error.")
    success: bool = False
