"""Inference of a result table's layout: the role of each column, and which rows and columns hold results."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from surrolab.core import InputError, make_unknown_name_error
from surrolab.data.table import Table
from surrolab.stats.formats.directions import is_indicator
from surrolab.stats.formats.results import ReadOptions
from surrolab.stats.formats.summaries import find_label_columns, find_summary_labels, has_label_name
from surrolab.stats.samples import format_names

# The recognized headers of each role, in order of preference, as `_normalize_header` returns them.
HEADERS_BY_ROLE = {
    "algorithm": "algorithm algorithmname optimizer optimiser optimizername solver method alg algo algid model",
    "problem": "problem problemname function functionname dataset benchmark task problemid functionid funcid fid "
    "func instance",
    "run": "run runid executionid repetition rep replicate replication repeat trial seed randomseed randomstate fold "
    "instance iid",
    "indicator": "indicator indicatorname metric metricname measure",
    "value": "value indicatorvalue metricvalue result loss fitness bestfitness best score objective error regret",
    "dimension": "dimension dimensions dim dims nvar",
    "budget": "budget maxevals maxevaluations maxfes",
    "evaluations": "evaluations evaluation evals eval nevals fevals fes nfev iteration iterations generation "
    "generations",
    "optimum": "optimum fopt fstar bestknown bks",
    "objective": "",
}
INSTANCE_HEADERS = ("instance", "iid")  # identify runs, but pooling them produces a note
RUN_HEADER = re.compile(r"(r|run|rep|repetition|seed|trial|fold|split)?\d+")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """`table` is without summary rows. `header_role` is the role that `value_headers` encode, or "" for none.

    `metadata_headers` are the other columns that may separate or describe runs.
    """

    table: Table
    roles: dict[str, list[str]]
    header_role: str
    value_headers: list[str]
    metadata_headers: list[str]
    is_nevergrad: bool


def infer_layout(table: Table, options: ReadOptions, notes: list[str], *, may_be_wide: bool) -> Layout:
    """Infer the layout of `table`, and append to `notes` what was inferred."""
    roles = _assign_roles(table, options)
    if is_nevergrad := table.has_column("optimizer_name") and table.has_column("loss"):
        _assign_nevergrad_roles(table, roles, options)
    named_columns = {name.casefold() for name in (*options.by, *options.where)}
    free_headers = [h for h in table.columns if not any(h in headers for headers in roles.values())]
    numeric_headers = [h for h in free_headers if table.is_numeric(h) and h.casefold() not in named_columns]
    text_headers = [header for header in free_headers if not table.is_numeric(header)]
    if not is_nevergrad:
        _assign_text_column(table, roles, text_headers)
    table = _drop_summary_rows(table, roles["problem"] + roles["run"], options, notes)
    label_headers = find_label_columns(table.cells, numeric_headers)
    result_headers = [header for header in numeric_headers if header not in label_headers]
    header_role, value_headers = "algorithm", roles["value"] + result_headers
    if not may_be_wide or roles["algorithm"] or len(value_headers) < 2:
        header_role, value_headers = _select_value_columns(table, roles, result_headers or numeric_headers[-1:])
    if header_role in ("algorithm", "problem", "objective"):
        has_row_labels = bool(roles["problem"] or roles["run"] or header_role == "problem")
        notes += _check_label_columns(table, label_headers, has_row_labels)
    used_headers = {*value_headers, *(header for header in label_headers if table.cells[header].is_unique)}
    used_headers |= {header for role in ("algorithm", "problem", "indicator", "optimum") for header in roles[role]}
    used_headers |= {header for header in roles["run"] if _normalize_header(header) not in INSTANCE_HEADERS}
    if header_role in ("problem", "run"):
        summary_headers = _find_summary_labels(value_headers, options, notes)
        if not (value_headers := [header for header in value_headers if header not in summary_headers]):
            raise InputError(f"{table.source} has only summary columns. Select one with --indicator.")
    file_name = Path(table.source).name
    if header_role in ("problem", "objective") or (header_role == "run" and not roles["problem"]):
        notes.append(f"In {file_name}, the columns {format_names(value_headers)} were interpreted as {header_role}s.")
    if header_role == "algorithm" and (skipped := [header for header in text_headers if header not in used_headers]):
        notes.append(f"In {file_name}, the non-numeric columns {format_names(skipped)} were ignored.")
    return Layout(
        table=table,
        roles=roles,
        header_role=header_role,
        value_headers=value_headers,
        metadata_headers=[header for header in table.columns if header not in used_headers],
        is_nevergrad=is_nevergrad,
    )


def _normalize_header(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _assign_roles(table: Table, options: ReadOptions) -> dict[str, list[str]]:
    """Map each role to its columns. Several columns, such as instance and seed, can identify a run."""
    if unknown_roles := set(options.columns) - set(HEADERS_BY_ROLE):
        raise make_unknown_name_error("column role", min(unknown_roles), HEADERS_BY_ROLE)
    roles = {role: [table.find_column(header) for header in headers] for role, headers in options.columns.items()}
    if indicator_headers := [table.find_column(name) for name in options.indicators if table.has_column(name)]:
        roles["value"] = indicator_headers
    assigned_headers = {header for headers in roles.values() for header in headers}
    for role, aliases in HEADERS_BY_ROLE.items():
        if role not in roles:
            matches = [
                h
                for alias in aliases.split()
                for h in table.columns
                if _normalize_header(h) == alias and h not in assigned_headers
            ]
            roles[role] = matches if role in ("run", "evaluations") else matches[:1]
            assigned_headers.update(roles[role])
    return roles


def _assign_nevergrad_roles(table: Table, roles: dict[str, list[str]], options: ReadOptions) -> None:
    """Nevergrad's seeds need not be unique, and its other columns are settings, whatever their names."""
    candidates = [*roles["problem"], *filter(table.has_column, ["name"])]
    defaults = {
        "algorithm": [table.find_column("optimizer_name")],
        "problem": [table.find_column(name) for name in candidates if all(table.get_text(name))][:1],
        "run": [],
        "indicator": [],
        "evaluations": [],
    }
    roles.update({role: headers for role, headers in defaults.items() if role not in options.columns})


def _assign_text_column(table: Table, roles: dict[str, list[str]], text_headers: list[str]) -> None:
    """Assign a single text column to a single missing role in `roles`. Raise if the assignment is ambiguous."""
    text_headers = [header for header in text_headers if table.cells[header].nunique() > 1]
    missing_roles = [
        role for role in ("algorithm", "problem") if not roles[role] and (role == "problem" or roles["value"])
    ]
    if len(text_headers) == len(missing_roles) == 1:
        roles[missing_roles[0]] = text_headers
    elif text_headers and missing_roles:
        raise InputError(
            f"{table.source} has no column called {missing_roles[0]!r}. "
            f"If it is one of {format_names(text_headers)}, specify it with "
            f"--column {missing_roles[0]}=HEADER."
        )


def _select_value_columns(
    table: Table, roles: dict[str, list[str]], numeric_headers: list[str]
) -> tuple[str, list[str]]:
    """Return the role that the headers of the value columns encode ("" for none), and those headers."""
    if roles["objective"]:
        return "objective", roles["objective"]
    if value_headers := roles["value"] or [header for header in numeric_headers if is_indicator(header)]:
        return "" if roles["indicator"] and len(value_headers) == 1 else "indicator", value_headers
    if not numeric_headers:
        raise InputError(
            f"{table.source} has no numeric result column. Its columns are {format_names(table.columns, 12)}."
        )
    if not roles["algorithm"]:
        return "algorithm", numeric_headers
    if len(numeric_headers) == 1:
        return "" if roles["indicator"] else "indicator", numeric_headers
    keys = [header for role in HEADERS_BY_ROLE for header in roles[role]]
    if roles["run"] and table.cells.duplicated(keys).any():
        return "objective", numeric_headers
    if not roles["run"] and all(
        RUN_HEADER.fullmatch(_normalize_header(h)) or find_summary_labels([h]) for h in numeric_headers
    ):
        return "run", numeric_headers
    if not roles["problem"]:
        return "problem", numeric_headers
    raise InputError(
        f"{table.source} has several numeric columns: {format_names(numeric_headers)}. Select with --indicator."
    )


def _find_summary_labels(labels: Collection[str], options: ReadOptions, notes: list[str]) -> list[str]:
    """Return the problem or run `labels` that name a statistic, unless `options` selects the problems explicitly."""
    if summaries := [] if "problem" in options.where else find_summary_labels(labels):
        notes.append(f"These were excluded as summaries, not problems or runs: {format_names(summaries, 12)}.")
    return summaries


def _drop_summary_rows(table: Table, headers: list[str], options: ReadOptions, notes: list[str]) -> Table:
    cells = table.cells
    for header in headers:
        cells = cells[~cells[header].isin(_find_summary_labels(cells[header].unique(), options, notes))]
    if cells.empty:
        raise InputError(f"{table.source} has only summary rows. If they are problems, use --where problem=NAME.")
    return table if len(cells) == len(table) else replace(table, cells=cells)


def _check_label_columns(table: Table, label_headers: list[str], has_row_labels: bool) -> list[str]:
    """Return a note on the inner `label_headers`. Raise if one has to identify the rows, or may hold results."""
    for header in label_headers:
        if not has_row_labels or (header != table.columns[0] and not has_label_name(header)):
            raise InputError(
                f"{table.source}: the column {header!r} seems to number the rows, so it could identify problems or "
                f'runs. Use --column "problem={header}" or --column "run={header}", or if it holds results, '
                f'--column "value={header}".'
            )
    inner_headers = [header for header in label_headers if header != table.columns[0]]
    return [f"The columns {format_names(inner_headers)} describe the rows, and were ignored."] if inner_headers else []
