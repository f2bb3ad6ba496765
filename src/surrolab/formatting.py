"""Text forms of numbers and names that every package shares."""

import re
import unicodedata

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def detect_encoding(content: bytes) -> str:
    """Return the encoding of `content`. Tables have too few letters to tell other legacy code pages from cp1252."""
    import chardet

    return chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)["encoding"] or "utf-8"


def format_number(value: object) -> str:
    """Return the shortest text that reads back as `value`, without a trailing ".0". Other types go through `str`."""
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def normalize_column_name(name: str) -> str:
    """Return a key that ignores case and Unicode form, and treats underscores as spaces, as LightGBM writes them."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
