"""The base model and the field types that all configuration files share."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, TypedDict

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    Tag,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_serializer,
    model_validator,
)
from pydantic_core import PydanticCustomError, PydanticKnownError

_SECONDS_PER_UNIT = {"": 1, "s": 1, "min": 60, "h": 3600, "d": 86400}
# The members of a union are tagged with these names, so that an error refers to one member only.
YAML_TYPE_NAMES = {bool: "a boolean", int: "a number", float: "a number", str: "a string", list: "a list"}
MAPPING = Tag("a mapping")
BOOLEAN, NUMBER, STRING, LIST = (Tag(YAML_TYPE_NAMES[yaml_type]) for yaml_type in (bool, float, str, list))


class ConfigModel(BaseModel):
    """A mapping in a configuration file. Unknown keys are rejected, and `model_dump` omits absent keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_field_names(cls, value: Any) -> Any:
        return _check_keys(value, cls.model_fields)

    @model_serializer(mode="wrap")
    def _omit_absent_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        return {key: value for key, value in serialize(self).items() if value is not None or fields[key].is_required()}


def require_pattern(pattern: str, expected: str) -> AfterValidator:
    """Return a validator that accepts strings that match `pattern`, which `expected` describes in its error."""

    def check_pattern(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}, got {text!r}")
        return text

    return AfterValidator(check_pattern)


def _check_keys(value: Any, valid_keys: Collection[str]) -> Any:
    """Reject an unknown key before field validation, where a misspelling would be reported as a missing key."""
    if isinstance(value, dict) and (unknown_keys := [key for key in value if key not in valid_keys]):
        raise PydanticCustomError("unknown_key", "Unknown key", {"key": unknown_keys[0], "valid_keys": [*valid_keys]})
    return value


def _check_unique[T](items: list[T]) -> list[T]:
    if duplicates := [item for index, item in enumerate(items) if item in items[:index]]:
        raise ValueError(f"expected unique items, got {duplicates[0]!r} more than once")
    return items


def _validate_number(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Reject booleans, which pydantic converts to 0 and 1, and keep integers, so that reports show 10 and not 10.0."""
    if isinstance(value, bool):
        raise PydanticKnownError("float_type")
    number = validate(value)
    return value if isinstance(value, int) else number


def _parse_duration(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d+\.?\d*)\s*(s|min|h|d|)", value.strip())):
        raise ValueError(f"expected seconds, or a duration such as `90 s`, `40 min`, `2 h` or `1 d`, got {value!r}")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


def _get_yaml_type(value: Any) -> str:
    return MAPPING.tag if isinstance(value, dict | BaseModel) else YAML_TYPE_NAMES.get(type(value), "")


BY_YAML_TYPE = Discriminator(_get_yaml_type)
Integer = Annotated[int, WrapValidator(_validate_number)]
Number = Annotated[float, WrapValidator(_validate_number), PlainSerializer(lambda number: number)]
Duration = Annotated[Number, BeforeValidator(_parse_duration), Field(title="duration")]  # seconds
Bounds = Annotated[list[Number], Field(min_length=2, max_length=2)]
Direction = Annotated[
    Literal["minimize", "maximize"],
    BeforeValidator(lambda value: value.lower().replace("ise", "ize") if isinstance(value, str) else value),
]
Target = Annotated[Annotated[Number, NUMBER] | Annotated[Bounds, LIST], BY_YAML_TYPE]
Objective = Annotated[
    Annotated[Direction, BeforeValidator(str.lower), STRING] | Annotated[dict[Literal["target"], Target], MAPPING],
    BY_YAML_TYPE,
]
Level = Annotated[Annotated[str, STRING] | Annotated[Number, NUMBER] | Annotated[bool, BOOLEAN], BY_YAML_TYPE]
type UniqueList[T] = Annotated[list[T], Field(min_length=1), AfterValidator(_check_unique)]


class VariableSpec(TypedDict, total=False):
    """The keys of an entry under `variables` that is a mapping."""

    low: Annotated[Number, Field(description="The lower bound.")]
    high: Annotated[Number, Field(description="The upper bound.")]
    integer: Annotated[bool, Field(description="Restrict the variable to integers.")]
    log: Annotated[bool, Field(description="Search on a logarithmic scale.")]
    step: Annotated[Number, Field(gt=0, description="Restrict the variable to `low` plus multiples of this step.")]
    or_zero: Annotated[bool, Field(description="Also allow exactly 0 below a positive `low` (semi-continuous).")]
    levels: Annotated[
        list[Number], Field(min_length=1, description="Instead of bounds, the numeric levels of an ordinal variable.")
    ]
    choices: Annotated[
        list[Level], Field(min_length=1, description="Instead of bounds, the levels of a categorical variable.")
    ]
    descriptors: Annotated[
        Annotated[dict[Level, dict[str, Number]], MAPPING] | Annotated[str, STRING],
        BY_YAML_TYPE,
        Field(
            description="Numeric properties by choice, such as `{THF: {bp: 66}}`, or the path of a table with a "
            "column of the choices."
        ),
    ]
    smiles: Annotated[
        dict[Level, str], Field(description="A SMILES string by choice, from which RDKit computes descriptors.")
    ]
    active_if: Annotated[
        str, Field(description="The condition under which the variable exists, such as `solvent != 'none'`.")
    ]
    shared: Annotated[bool, Field(description="All designs of a batch have the same value of the variable.")]


Variable = Annotated[
    Annotated[VariableSpec, BeforeValidator(lambda value: _check_keys(value, VariableSpec.__optional_keys__)), MAPPING]
    | Annotated[Bounds, LIST]
    | Annotated[Number, NUMBER]
    | Annotated[str, STRING],
    BY_YAML_TYPE,
]
VARIABLES_DESCRIPTION = "The input variables by name. Each is `[low, high]`, a fixed value, or a [variable](#variable)."
Variables = Annotated[dict[str, Variable], Field(description=VARIABLES_DESCRIPTION)]
Limits = Annotated[
    list[str],
    Field(
        description="[Input constraints](space.md#constraints), such as `a + b + c = 100`, `a * b <= 4` or "
        "`solvent != 'THF' or temperature <= 66`."
    ),
]
Candidates = Annotated[
    str | None, Field(description="The path of a table with a column for each variable. Only its rows are evaluated.")
]
