"""The progress lines of a long solve."""

import math
import sys
import time
from collections.abc import Callable

_FIRST_SECONDS, _MAX_INTERVAL_SECONDS = 2, 30


class GapPrinter:
    """A progress callback that prints to standard error after 2, 4, 8, ... seconds, and at least every 30."""

    def __init__(self, convert_value: Callable[[float], float]) -> None:
        self._convert_value, self._start, self._next_seconds = convert_value, time.monotonic(), float(_FIRST_SECONDS)

    def __call__(self, solver_value: float, solver_bound: float) -> None:
        if (seconds := time.monotonic() - self._start) < self._next_seconds:
            return
        self._next_seconds = seconds + min(seconds, _MAX_INTERVAL_SECONDS)
        value, bound = self._convert_value(solver_value), self._convert_value(max(solver_value, solver_bound))
        parts = [f"best {value:.6g}" if solver_value > -math.inf else "no feasible input yet"]
        if math.isfinite(bound):
            parts.append(f"bound {bound:.6g}")
            parts += [f"gap {abs(bound / value - 1):.2%}"] if value and solver_value > -math.inf else []
        print(f"Solving, {seconds:.0f} s: {', '.join(parts)}", file=sys.stderr, flush=True)
