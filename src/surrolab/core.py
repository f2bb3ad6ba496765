"""Primitives that every package shares: array types, the error for invalid input, and named random streams."""

import difflib
import hashlib
import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]


class InputError(ValueError):
    """Invalid input that the user can fix. Commands print the message without a traceback."""


def make_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `valid_names`, with the closest match as a hint."""
    candidates = sorted(valid_names)
    matches = difflib.get_close_matches(str(name), candidates, n=1, cutoff=0)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    listing = f" Valid: {', '.join(candidates)}." if 1 < len(candidates) <= 20 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{listing}")


def derive_seed(seed: int, *names: str | int) -> int:
    """Return a seed that depends only on `seed` and `names`, so that adding a random stream changes no other."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, (seed, *names))).encode()).digest())


def create_rng(seed: int, *names: str | int) -> np.random.Generator:
    """Return the random stream identified by `seed` and `names`."""
    return np.random.default_rng(derive_seed(seed, *names))


def get_signature(function: Callable[..., object]) -> inspect.Signature:
    """Return the signature of `function`, whose annotations may use names imported under `TYPE_CHECKING`."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
