"""Stream the rows of a CSV file as text. Dialect detection is left to CleverCSV."""

import csv
import gzip
import io
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from surrolab.core import InputError
from surrolab.formatting import detect_encoding

MAX_BYTES = 128 * 2**20  # of decompressed text
MAX_CELL_COUNT = 30_000_000

type RowReader = Callable[[], Iterator[Sequence[str]]]  # each call starts at the first row


def open_csv(path: Path) -> RowReader:
    """Return a reader of the NFC-normalized rows of the CSV file `path`, which may be gzipped."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be decompressed: {error}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_BYTES // 2**20} MB of text.")
    encoding = detect_encoding(content)
    head = content[:20_000].decode(encoding, "ignore")
    if "\0" in head:
        raise InputError(f'{path} is not a text file. Save it as "CSV UTF-8" or as .xlsx.')
    delimiter = _detect_delimiter(head)
    if content.count(delimiter.encode()) + content.count(b"\n") > MAX_CELL_COUNT:
        raise InputError(f"{path} exceeds the limit of {MAX_CELL_COUNT:,} cells.")

    def read_rows() -> Iterator[Sequence[str]]:
        lines = map(partial(unicodedata.normalize, "NFC"), io.TextIOWrapper(io.BytesIO(content), encoding, newline=""))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}. Check for an unclosed quotation mark.") from None
        except UnicodeDecodeError as error:
            raise InputError(f'{path} is not valid {encoding}: {error.reason}. Save it as "CSV UTF-8".') from None

    return read_rows


def _detect_delimiter(head: str) -> str:
    sample = "\n".join([line for line in head.splitlines() if line.strip()][:30])
    if ";" not in sample and "\t" not in sample:  # importing CleverCSV takes half a second
        return ","
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t"])
    return dialect.delimiter if dialect and dialect.delimiter else ","
