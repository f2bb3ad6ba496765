"""Assemble streamed rows of text into a data frame, and locate its header. Memory grows with the filled cells only."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import batched

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from surrolab.core import Bools, InputError, Ints
from surrolab.data.csv_files import MAX_CELL_COUNT
from surrolab.data.numbers import NUMBER_PATTERN

HEADER_SEARCH_ROW_COUNT = 50
_CHUNK_ROW_COUNT = 1000


def build_cells(
    source: str,
    rows: Iterator[Sequence[str]],
    max_shape: tuple[int, int],
    score_header: Callable[[Sequence[str]], int],
    *,
    is_delimited: bool,
) -> pd.DataFrame:
    """Return the stripped cells below the header of `rows`, indexed by row number, without blank rows and columns.

    The row below the first wide one is the header if `score_header` prefers it, as under a row of group titles.
    If the rows are `is_delimited` text, a cell beyond the end of the header row is an error.
    """
    texts, row_numbers, row_lengths, filled_counts, column_indices = _collect_filled_cells(source, rows, max_shape)
    used_columns = np.flatnonzero(np.bincount(column_indices))
    if len(row_numbers) * len(used_columns) > MAX_CELL_COUNT:
        raise InputError(f"{source} exceeds the limit of {MAX_CELL_COUNT:,} cells.")
    grid = np.zeros((len(row_numbers), len(used_columns)), np.int32)  # indices into `texts`, where 0 is blank
    grid[np.arange(len(grid)).repeat(filled_counts), used_columns.searchsorted(column_indices)] = np.arange(
        1, len(texts), dtype=np.int32
    )
    first_index = _find_header_index(grid > 0)
    scores = [score_header(texts.take(row).to_pylist()) for row in grid[first_index : first_index + 2]]
    header_index = first_index + scores.index(max(scores))
    header, body = pd.Series(texts.take(grid[header_index]), dtype="str"), grid[header_index + 1 :]
    location = f"{source}, row {row_numbers[header_index]}"
    if header[header != ""].str.fullmatch(NUMBER_PATTERN).all():
        raise InputError(f"{location}: expected a header with a name for each column, got numbers.")
    if is_delimited and (is_too_long := body[:, used_columns >= row_lengths[header_index]].any(axis=1)).any():
        raise InputError(
            f"{source}, row {row_numbers[header_index + 1 + is_too_long.argmax()]}: more cells than the header has. "
            "Check for an unquoted separator."
        )
    kept_columns = np.flatnonzero(grid[header_index:].any(axis=0))
    names = [" ".join(header[index].split()) or f"column {used_columns[index] + 1}" for index in kept_columns]
    if len(set(names)) < len(names):
        raise InputError(f"{location}: two columns are called {Counter(names).most_common(1)[0][0]!r}.")
    columns = (pd.array(texts.take(body[:, index]), dtype="str") for index in kept_columns)
    return pd.DataFrame(dict(zip(names, columns, strict=True)), index=row_numbers[header_index + 1 :], copy=False)


def _collect_filled_cells(
    source: str, rows: Iterator[Sequence[str]], max_shape: tuple[int, int]
) -> tuple[pa.Array, Ints, Ints, Ints, Ints]:
    """Return a blank and the filled cells; each filled row's number, length and cell count; and each cell's column."""
    texts, arrays, row_count, cell_count = [pa.array([""], pa.large_string())], [], 0, 0
    for chunk_index, chunk in enumerate(batched(rows, _CHUNK_ROW_COUNT, strict=False)):
        lists = pa.array(chunk, pa.list_(pa.large_string()))
        cells, offsets = pc.utf8_trim_whitespace(lists.values), lists.offsets.to_numpy()
        filled = np.flatnonzero(pc.binary_length(cells)).astype(np.int32)
        counts = np.diff(filled.searchsorted(offsets))
        filled_rows = np.flatnonzero(counts)
        row_count, cell_count = row_count + len(filled_rows), cell_count + len(cells)
        for excess, limit in [
            (row_count - HEADER_SEARCH_ROW_COUNT - max_shape[0], f"{max_shape[0]:,} rows"),
            (counts.max() - max_shape[1], f"{max_shape[1]:,} columns"),
            (cell_count - MAX_CELL_COUNT, f"{MAX_CELL_COUNT:,} cells"),
        ]:
            if excess > 0:
                raise InputError(f"{source} exceeds the limit of {limit}.")
        texts.append(cells.take(filled))
        row_numbers = chunk_index * _CHUNK_ROW_COUNT + filled_rows + 1
        column_indices = filled - offsets[:-1].repeat(counts)
        arrays.append((row_numbers, np.diff(offsets)[filled_rows], counts[filled_rows], column_indices))
    if not row_count:
        raise InputError(f"{source} is empty.")
    all_texts = pa.concat_arrays(texts)
    if pc.any(pc.starts_with(all_texts, "'")).as_py():  # undo `report.escape.escape_spreadsheet_text`
        all_texts = pc.replace_substring_regex(all_texts, r"^'('*[-+=@])", r"\1")
    row_numbers, row_lengths, filled_counts, column_indices = map(np.concatenate, zip(*arrays, strict=True))
    return all_texts, row_numbers, row_lengths, filled_counts, column_indices


def _find_header_index(is_filled: Bools) -> int:
    """Return the index of the first row that is about as wide as the data. A title or note above it is narrower."""
    is_data_column = is_filled[len(is_filled) // 2 :].mean(axis=0) > 0.5
    head = is_filled[:HEADER_SEARCH_ROW_COUNT]
    # The first column may have no name, as with row labels; in a wide table, any one column may.
    is_wide = head[:, 1:][:, is_data_column[1:]].all(axis=1) & is_data_column[1:].any()
    is_wide |= head[:, is_data_column].sum(axis=1) >= max(3, int(is_data_column.sum()) - 1)
    return int(is_wide.argmax() if is_wide.any() else head.sum(axis=1).argmax())
