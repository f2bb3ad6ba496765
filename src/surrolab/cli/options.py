"""Option parsing shared by several commands."""

from collections.abc import Iterable

from typer import BadParameter


def parse_assignments(items: Iterable[str] | None, option: str) -> dict[str, str]:
    """Parse the NAME=VALUE `items` of the repeated `option`."""
    assignments: dict[str, str] = {}
    for item in items or ():
        name, _, value = map(str.strip, item.rpartition("="))
        if not name or name in assignments:
            raise BadParameter(f"expected NAME=VALUE, at most once for each name, got {item!r}.", param_hint=option)
        assignments[name] = value
    return assignments
