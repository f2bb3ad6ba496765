"""The decorator that compiles every numba kernel, with an on-disk cache."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba


def jit_compile[Kernel: Callable[..., Any]](**options: Any) -> Callable[[Kernel], Kernel]:
    """Return `numba.njit(**options)` with a cache that is invalidated by any kernel in the same directory.

    numba checks only the function's own file, so it would miss an edit to a callee in another file. If the cache
    directory is not writable, numba falls back to the user's cache directory.
    """

    options.setdefault("cache", True)

    def compile_lazily(function: Kernel) -> Kernel:
        directory = Path(function.__code__.co_filename).parent
        config: Any = numba.config
        configured_cache = config.CACHE_DIR
        config.CACHE_DIR = str(Path(configured_cache or directory / "__pycache__") / _hash_kernel_sources(directory))
        try:
            return cast(Kernel, numba.njit(**options)(function))
        finally:
            config.CACHE_DIR = configured_cache

    return compile_lazily


@functools.cache
def _hash_kernel_sources(directory: Path) -> str:
    sources = [path.read_bytes() for path in sorted(directory.glob("*.py"))]
    kernel_sources = filter(re.compile(rb"@jit_compile|from numba").search, sources)
    return hashlib.sha256(b"".join(kernel_sources)).hexdigest()[:12]
