import importlib
import inspect

import pytest

PACKAGES = ["", ".surrogates", ".optimizers", ".problems", ".trees", ".landscapes", ".stats", ".evidence", ".data"]


@pytest.mark.parametrize("package", PACKAGES)
def test_public_signatures_can_be_inspected(package):
    """`inspect.signature` evaluates deferred annotations, which fails for names imported under `TYPE_CHECKING`."""
    module, failures = importlib.import_module(f"surrolab{package}"), []
    for value in (getattr(module, name) for name in module.__all__):
        members = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else [("", value)]
        for _, function in members:
            try:
                if str(getattr(function, "__module__", "")).startswith("surrolab") and callable(function):
                    inspect.signature(function)
            except NameError:
                failures.append(f"{function.__module__}.{function.__qualname__}")
    assert failures == []
