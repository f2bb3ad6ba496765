"""The specs of a benchmark's optimizers and problems: a label, a code reference and options, from the config."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from surrolab.benchmarking.baselines import BASELINES
from surrolab.config.references import find_source_file
from surrolab.core import InputError, make_unknown_name_error
from surrolab.optimizers.registry import METHODS
from surrolab.problems.external import parse_integers
from surrolab.problems.registry import PROBLEMS

MAX_BUDGET = 1_000_000
_MAX_GRID_SIZE = 100

# `code` is a code reference and `label` the name in reports. The other keys are those of the config.
type ComponentSpec = dict[str, Any]


def parse_optimizer_specs(items: Iterable[str | Mapping[str, Any]], config_path: str) -> dict[str, ComponentSpec]:
    """Return the optimizer specs by slug, which is their directory name. A `grid` gives one for each of its points."""
    variants = [variant for item in items for variant in _expand_grid(item, config_path)]
    return parse_component_specs(variants, "method", METHODS | BASELINES, config_path)


def parse_problem_specs(items: Iterable[str | Mapping[str, Any]], config_path: str) -> dict[str, ComponentSpec]:
    """Return the specs of problems or suites by slug, which is their directory name."""
    return parse_component_specs(items, "source", PROBLEMS, config_path)


def split_suites(specs: Mapping[str, ComponentSpec], config_path: str) -> dict[str, ComponentSpec]:
    """Return `specs` with one for each function of `bbob` and `pymoo`, so that adding a function reruns no other."""
    parts = {}
    for slug, spec in specs.items():
        key = {PROBLEMS["bbob"]: "functions", PROBLEMS["pymoo"]: "names"}.get(spec["code"], "")
        members = spec["options"].get(key, [])
        if key == "functions" and key in spec["options"]:
            members = parse_integers(f"{config_path}: {spec['label']}: functions", members, 1, 24)
        if not isinstance(members, list) or not members:
            parts[slug] = spec
            continue
        # `name` renames a single problem, and only labels a suite.
        shared = {name: value for name, value in spec.items() if name != "name" or len(members) == 1}
        for member in members:
            parts[f"{slug}.{make_slug(str(member))}"] = shared | {"options": spec["options"] | {key: [member]}}
    return parts


def resolve_budget(budget: int | str, dimension: int) -> int:
    """Return the evaluation count of `budget`, which is a number or a text such as "100 * dimension"."""
    count = budget if isinstance(budget, int) else int(budget.partition("*")[0]) * dimension
    if count > MAX_BUDGET:
        raise InputError(f"budget: expected at most {MAX_BUDGET:,} evaluations, got {budget} with {dimension=}.")
    return count


def _expand_grid(item: str | Mapping[str, Any], config_path: str) -> Iterator[str | Mapping[str, Any]]:
    if isinstance(item, str):
        yield item
        return
    fields = dict(item)
    grid, options = fields.pop("grid", {}), fields.get("options", {})
    label = fields.get("name", fields["method"].rpartition(":")[2])
    if duplicates := grid.keys() & options.keys():
        raise InputError(f"{config_path}: {label} has {min(duplicates)!r} under both `grid` and `options`.")
    if (variant_count := math.prod(map(len, grid.values()))) > _MAX_GRID_SIZE:
        raise InputError(f"{config_path}: {label}: expected at most {_MAX_GRID_SIZE} grid points, got {variant_count}.")
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        name = f"{label} ({', '.join(f'{key}={value}' for key, value in point.items())})"
        yield fields | {"name": name, "options": options | point} if grid else fields


def build_keyword_arguments(spec: ComponentSpec) -> dict[str, Any]:
    """Return the keyword arguments for the code of `spec`: its options, and its files as paths."""
    return {**spec["options"], **{name: Path(path) for name, path in spec["files"].items()}}


def list_input_files(spec: ComponentSpec) -> list[str]:
    """Return the paths of the data that `spec` names: its `files`, and its space's candidates and descriptors."""
    tables = [
        variable.get("descriptors") for variable in spec.get("variables", {}).values() if isinstance(variable, dict)
    ]
    return [
        *map(str, spec["files"].values()),
        *(path for path in (spec.get("candidates"), *tables) if isinstance(path, str)),
    ]


def make_slug(name: str) -> str:
    """Return a name that is safe in paths and commands, and unique even on a case-insensitive file system."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_]{0,59}", name):
        return name
    prefix = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40] or "x"
    return f"{prefix}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def parse_component_specs(
    items: Iterable[str | Mapping[str, Any]], key: str, built_in: Mapping[str, str], config_path: str
) -> dict[str, ComponentSpec]:
    """Return specs by slug. `key` is the field with the code reference; `config_path` locates `items` in errors."""
    specs: dict[str, ComponentSpec] = {}
    for item in items:
        fields = {key: item} if isinstance(item, str) else dict(item)
        code = fields.pop(key)
        if ":" not in code and code not in built_in:
            raise InputError(
                f"{make_unknown_name_error(f'{key} in {config_path}:', code, built_in)} "
                "Refer to your own code as `file.py:name`."
            )
        label = fields.get("name") or fields.get("label") or code.rpartition(":")[2]
        if make_slug(label) in specs:
            raise InputError(f"{config_path} has two entries called {label!r}. Give each a unique `name`.")
        specs[make_slug(label)] = {
            "options": {},
            "files": {},
            **fields,
            "code": built_in.get(code, code),
            "label": label,
        }
        find_source_file(specs[make_slug(label)]["code"])
    return specs
