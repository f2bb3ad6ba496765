"""Serialization of a space, as config files and journals store it."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from surrolab.core import InputError
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Integer, Ordinal, Real, Variable

_MAX_STORED_CANDIDATES = 10_000
_KEYS_BY_TYPE = {
    "choices": {"choices", "descriptors", "smiles"},
    "levels": {"levels"},
    "low": {"low", "high", "integer", "log", "step", "or_zero"},
}


def deserialize_space(
    variables: Mapping[str, Any],
    limits: Iterable[str] = (),
    candidates: Mapping[str, Any] | str | None = None,
    *,
    directory: Path = Path(),
) -> Space:
    """Build a space from the specification of each of `variables` and the input constraints `limits`.

    `candidates` is the path of a table, or the result of `serialize_space`. Paths are relative to `directory`.
    """
    parsed = [deserialize_variable(name, spec, directory=directory) for name, spec in variables.items()]
    if isinstance(candidates, str):
        from surrolab.problems.candidates import read_candidates

        return Space.from_candidates(read_candidates(directory / candidates, parsed), parsed, limits)
    return Space(parsed, limits, candidates and candidates.get("rows"))


def serialize_space(space: Space) -> dict[str, Any]:
    """Return the keyword arguments from which `deserialize_space` rebuilds `space`.

    Of more than `_MAX_STORED_CANDIDATES` candidates only a digest is stored, and the rebuilt space has none.
    """
    spec: dict[str, Any] = {
        "variables": {variable.name: _serialize_variable(variable) for variable in space.variables},
        "limits": [str(limit) for limit in space.limits],
    }
    if (x := space.candidates) is not None:
        content = (
            {"rows": x.tolist()}
            if len(x) <= _MAX_STORED_CANDIDATES
            else {"sha256": hashlib.sha256(x.tobytes()).hexdigest()}
        )
        spec["candidates"] = {"count": len(x), **content}
    return spec


def deserialize_variable(name: str, spec: Any, *, directory: Path = Path()) -> Variable:
    """Parse `[low, high]`, a fixed value, or a mapping with `low` and `high`, with `levels` or with `choices`."""
    if isinstance(spec, str):
        return Categorical(name, [spec])
    if not isinstance(spec, Mapping):
        return Real(name, *spec) if isinstance(spec, list) else Real(name, spec, spec)
    options = dict(spec)
    if "smiles" in spec:
        options.setdefault("choices", list(spec["smiles"]))
    if isinstance(spec.get("descriptors"), str):
        from surrolab.problems.descriptors import read_descriptors

        options["descriptors"] = read_descriptors(directory / spec["descriptors"], options.get("choices", ()))
    keys = set(options) - {"active_if", "shared"}
    if not any(key in keys <= allowed for key, allowed in _KEYS_BY_TYPE.items()) or ("low" in keys) != ("high" in keys):
        raise InputError(
            f"{name}: expected either `low` and `high`, or `levels`, or `choices`, each with its own options, "
            f"got {', '.join(spec)}."
        )
    if "low" in keys:
        return (Integer if options.pop("integer", False) else Real)(name, **options)
    return Ordinal(name, **options) if "levels" in keys else Categorical(name, **options)


def _serialize_variable(variable: Variable) -> dict[str, Any]:
    required: dict[str, Any]
    options: dict[str, Any] = {}
    if isinstance(variable, Categorical):
        required = {"choices": list(variable.choices)}
        options = {"descriptors": {str(choice): row for choice, row in (variable.descriptors or {}).items()}}
    elif isinstance(variable, Ordinal):
        required = {"levels": list(variable.levels)}
    else:
        required, step = (
            {"low": float(variable.low), "high": float(variable.high)},
            variable.step and float(variable.step),
        )
        options = {
            "integer": isinstance(variable, Integer),
            "log": variable.log,
            "step": step,
            "or_zero": variable.or_zero,
        }
    options |= {"active_if": variable.active_if, "shared": variable.shared}
    return required | {key: value for key, value in options.items() if value}
