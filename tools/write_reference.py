"""Generate docs/config.md from the config models, and docs/api.md from the packages' public names."""

import importlib
import inspect
import json
from collections.abc import Iterator
from enum import Enum
from typing import Any

from surrolab.config.bundle import BUNDLE
from surrolab.config.models import JobConfig, StudyConfig, SuggestPlan
from surrolab.core import get_signature

type Schema = dict[str, Any]

PACKAGES = ["", ".surrogates", ".optimizers", ".problems", ".trees", ".landscapes", ".stats", ".evidence", ".data"]
GENERATED_NOTICE = "<!-- Written by tools/write_reference.py. -->"
CONFIG_INTRODUCTION = f"""# Config reference

{GENERATED_NOTICE}

A study's config is [config/config.yaml](../config/config.yaml), overridden by a `study.yaml` in the working directory,
then by `--configfile`, then by `--config`. Mappings are merged and lists are replaced. The tables list the defaults of
the keys that config/config.yaml omits. Paths are relative to the working directory. An unknown key stops the run before
any job.

All files are YAML 1.2, so `1e-6` is a number and `NO` is a string, except that under `options` an unquoted
`yes`, `no`, `on` or `off` is a boolean. A duration is a number of seconds, or a string such
as `90 s`, `40 min`, `2 h` or `1 d`.
"""
# Models that several keys use have one table, to which those keys link.
LINKED_MODELS = {
    "UserBenchmarkConfig": "a [benchmark](#race)",
    "BenchmarkConfig": "a [benchmark](#race)",
    "VariableSpec": "a [variable](#variable)",
}
TYPE_NAMES = {"object": "mapping", "array": "list"}
# pydantic writes a bound under either name, depending on whether the type has a validator.
BOUND_SYMBOLS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
BOUND_SYMBOLS |= {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def format_config_page() -> str:
    study, job, plan = (model.model_json_schema() for model in (StudyConfig, JobConfig, SuggestPlan))
    definitions = study["$defs"] | job["$defs"] | plan["$defs"]
    general_keys = dict(study["properties"])
    section_names = resolve_reference(general_keys["sections"], definitions)["items"]["enum"]
    sections = {
        name: definitions[get_reference_name(general_keys.pop(name))]
        for name in list(general_keys)
        if name in section_names
    }
    sections |= {"The job of surrolab optimize": job, "The plan of surrolab suggest": plan}
    sections["Variable"] = definitions["VariableSpec"]
    parts = [CONFIG_INTRODUCTION, format_table({"properties": general_keys}, definitions)]
    for title, schema in sections.items():
        parts += [f"## {title}\n", f"{schema['description']}\n", format_table(schema, definitions)]
    return "\n".join(parts)


def format_table(schema: Schema, definitions: Schema) -> str:
    header = ["| key | values | default | meaning |", "|---|---|---|---|"]
    return "\n".join([*header, *format_rows(schema, definitions, prefix=""), ""])


def format_rows(schema: Schema, definitions: Schema, prefix: str) -> Iterator[str]:
    """Yield a row for each key nested in `schema`, required keys of list items first."""
    schema = resolve_reference(schema, definitions)
    properties = schema.get("properties", {})
    is_item = prefix.endswith("[]")
    for name in sorted(properties, key=lambda name: is_item and name not in schema.get("required", [])):
        key, field = f"{prefix}.{name}".lstrip("."), resolve_reference(properties[name], definitions)
        default = "" if field.get("default") in (None, [], {}) else f"`{json.dumps(field['default'])}`"
        yield f"| `{key}` | {format_type(field, definitions)} | {default} | {field.get('description', '')} |"
        yield from format_rows(field, definitions, key)
    for member in list_union_members(schema):
        yield from format_rows(member, definitions, prefix)
    for keyword, suffix in ("items", "[]"), ("additionalProperties", ".NAME"):
        if isinstance(schema.get(keyword), dict):
            yield from format_rows(schema[keyword], definitions, prefix + suffix)


def format_type(schema: Schema, definitions: Schema) -> str:
    schema = resolve_reference(schema, definitions)
    if "$ref" in schema:
        return LINKED_MODELS[get_reference_name(schema)]
    if members := list_union_members(schema):
        return " or ".join(format_type(member, definitions) for member in members)
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list of {format_type(schema['items'], definitions)}"
    type_name = "duration" if schema.get("title") == "duration" else TYPE_NAMES.get(schema["type"], schema["type"])
    return ", ".join(
        [type_name, *(f"{symbol} {schema[key]}" for key, symbol in BOUND_SYMBOLS.items() if key in schema)]
    )


def list_union_members(schema: Schema) -> list[Schema]:
    return [member for member in schema.get("anyOf", schema.get("oneOf", [])) if member.get("type") != "null"]


def get_reference_name(schema: Schema) -> str:
    return schema["$ref"].rpartition("/")[2]


def resolve_reference(schema: Schema, definitions: Schema) -> Schema:
    """Return `schema` merged with the definition that it references, unless that is one of `LINKED_MODELS`."""
    if "$ref" not in schema or get_reference_name(schema) in LINKED_MODELS:
        return schema
    return definitions[get_reference_name(schema)] | {key: value for key, value in schema.items() if key != "$ref"}


def format_api_page() -> str:
    parts = [f"# API\n\n{GENERATED_NOTICE}\n\nThese names are public. `help()` gives each in full.\n"]
    for package in (importlib.import_module(f"surrolab{name}") for name in PACKAGES):
        rows = [
            f"| `{name}{format_signature(getattr(package, name))}` | {format_summary(getattr(package, name))} |"
            for name in package.__all__
            if inspect.isclass(getattr(package, name)) or inspect.isfunction(getattr(package, name))
        ]
        parts += [f"## {package.__name__}\n", "\n".join(["| name | what |", "|---|---|", *rows, ""])]
    return "\n".join(parts)


def format_signature(member: Any) -> str:
    """Return the signature of `member` without annotations."""
    if getattr(member, "_is_protocol", False) or (inspect.isclass(member) and issubclass(member, Exception | Enum)):
        return ""
    parameters = get_signature(member).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def format_summary(member: Any) -> str:
    return " ".join((inspect.getdoc(member) or "").split("\n\n")[0].split()).replace("|", r"\|")


if __name__ == "__main__":
    (BUNDLE / "docs/config.md").write_text(format_config_page(), encoding="utf-8")
    (BUNDLE / "docs/api.md").write_text(format_api_page(), encoding="utf-8")
