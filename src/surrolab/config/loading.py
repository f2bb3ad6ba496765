"""Reading YAML files and validating them against a model, with one message for all errors."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, ScalarNode, SequenceNode

from surrolab.config.fields import MAPPING, YAML_TYPE_NAMES, ConfigModel
from surrolab.core import InputError, make_unknown_name_error
from surrolab.formatting import detect_encoding

# Expected values by pydantic's error type or, failing that, by its first word. The error's context fills the fields.
_EXPECTED_VALUES = {
    "bool": "true or false",
    "dict": "a mapping",
    "finite": "a finite number",
    "float": "a number",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "int": "an integer",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "list": "a list",
    "model": "a mapping",
    "string_too_long": "at most {max_length} character(s)",
    "string_too_short": "at least {min_length} character(s)",
    "string_type": "a string",
    "too_long": "at most {max_length} item(s)",
    "too_short": "at least {min_length} item(s)",
}


# YAML 1.2 reads these as numbers, dates or null, but as a variable's value they are labels: 010, 0x1F, 1_2, 12E4.
_LABEL_PATTERN = re.compile(r"[-+]?0[\dxob]\w*|\d+_(?!\d{3}(?:_|$))[\d_]*|\d+E\d+|\d{4}-\d\d?-\d.*|(?i:null)|[=~]|<<")
_VALUE_SECTIONS = ("variables", "first")
_NAME_SECTIONS = ("variables", "objectives", "formulas", "inputs", "ignore", "sheet")
_STRING_TAG = "tag:yaml.org,2002:str"


class _Constructor(SafeConstructor):
    """Keeps names and labels as typed, and reads an unquoted yes, no, on or off under `options` as a boolean.

    In YAML 1.2 those are strings, and options have no declared type, so `noisy: no` would otherwise be truthy.
    """

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        for key, section in node.value:
            if key.value in _VALUE_SECTIONS:
                _tag_labels_as_strings(section)
            if key.value in _NAME_SECTIONS and (isinstance(section, CollectionNode) or key.value == "sheet"):
                _tag_names_as_strings(section)
            if str(key.value).endswith("options") and isinstance(section, MappingNode):
                for _, value in section.value:
                    if isinstance(value, ScalarNode) and re.fullmatch("(?i)yes|no|on|off", value.style or value.value):
                        value.tag = "tag:yaml.org,2002:bool"
        return super().construct_mapping(node, deep)


def _tag_labels_as_strings(node: Node) -> None:
    """Tag the scalars below `node` whose text a conversion would lose, such as 010, or 1.10 in a list with 1.1."""
    if isinstance(node, MappingNode):
        for key, value in node.value:
            _tag_names_as_strings(key)
            _tag_labels_as_strings(value)
            if key.value == "choices" and isinstance(value, SequenceNode):
                numbers = [item.value for item in value.value if re.fullmatch(r"\d+\.\d+", str(item.value))]
                if len(set(map(float, numbers))) < len(set(numbers)):
                    _tag_names_as_strings(value)
    elif isinstance(node, SequenceNode):
        for item in node.value:
            _tag_labels_as_strings(item)
    elif _LABEL_PATTERN.fullmatch(node.value):
        node.tag = _STRING_TAG


def _tag_names_as_strings(node: Node) -> None:
    """Tag the keys of a mapping, the items of a list, or a scalar: a column may be named 260 or true."""
    items = node.value if isinstance(node, SequenceNode) else [node]
    for item in [key for key, _ in node.value] if isinstance(node, MappingNode) else items:
        if isinstance(item, ScalarNode) and not str(item.tag).endswith((":null", ":merge")):
            item.tag = _STRING_TAG


def parse_yaml(document: str | bytes, source: object) -> dict[str, Any]:
    """Return the mapping in a YAML 1.2 `document`. An error names `source` and shows the line."""
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _Constructor
    try:
        mapping = parser.load(document)
    except (YAMLError, ValueError) as error:  # an invalid date raises ValueError
        if isinstance(error, MarkedYAMLError):
            error.note = None  # it tells programmers how to allow duplicate keys
        raise InputError(f"{source}: " + re.sub(r'in "<\w+ string>", ', "", str(error))) from None
    if not isinstance(mapping, dict):
        raise InputError(f"{source}: expected a mapping of keys to values, got {_format_value(mapping)}.")
    return mapping


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the mapping in the YAML 1.2 file `path`."""
    content = path.read_bytes()
    return parse_yaml(content.decode(detect_encoding(content), "replace"), path)


def read_config_file[Model: ConfigModel](path: Path, model: type[Model]) -> Model:
    """Return the YAML file `path` as an instance of `model`, or raise an InputError that names the file and the key."""
    mapping = read_yaml(path)
    try:
        return validate_config(mapping, model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def validate_config[Model: ConfigModel](mapping: dict[str, Any], model: type[Model]) -> Model:
    """Return `mapping` as an instance of `model`, or raise an InputError that names every invalid key."""
    try:
        return model.model_validate(mapping)
    except ValidationError as error:
        raise InputError("\n".join(str(_make_input_error(detail)) for detail in error.errors()[:10])) from None


def _make_input_error(error: ErrorDetails) -> InputError:
    error_type, value, context = error["type"], error["input"], error.get("ctx", {})
    location = _format_location(error["loc"])
    match error_type:
        case "unknown_key":
            return make_unknown_name_error(f"key in {location}:", context["key"], context["valid_keys"])
        case "literal_error":
            return make_unknown_name_error(
                f"value for {location}:", value, re.findall(r"\w+(?=')", context["expected"])
            )
        case "missing":
            return InputError(f"{_format_location(error['loc'][:-1])}: the key {error['loc'][-1]!r} is required.")
        case "value_error":
            return InputError(f"{location}: {context['error']}.")
        case "union_tag_invalid":
            expected = context["expected_tags"].replace("'", "").replace(",", " or")
        case _:
            template = _EXPECTED_VALUES.get(error_type) or _EXPECTED_VALUES.get(error_type.partition("_")[0])
            expected = (template or "a valid value").format_map(context)
    if "a string" in expected and not isinstance(value, dict | list | None):
        return InputError(f"{location}: expected {expected}, but YAML read {value}. Put it in quotes if it is text.")
    return InputError(f"{location}: expected {expected}, got {_format_value(value)}.")


def _format_location(location: tuple[int | str, ...]) -> str:
    """Return a path such as `race.optimizers[1].name`, without pydantic's markers of union members and invalid keys."""
    location = location[:-2] if location[-1:] == ("[key]",) else location
    steps = [step for step in location if step not in (MAPPING.tag, *YAML_TYPE_NAMES.values())]
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:] or "the top level"


def _format_value(value: object) -> str:
    return "nothing" if value is None else repr(value)
