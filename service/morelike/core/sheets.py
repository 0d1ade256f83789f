"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_path

from morelike.core.errors import InvalidArgumentError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TITLE_ROWS = 50


class Sheet(NamedTuple):
    """`rows` has the line and the cells of each row that is not empty, as many as the header's."""

    header: list[str]
    rows: list[tuple[int, list[str]]]
    separator: str


def read_text(path: Path) -> str:
    return str(from_path(path, cp_isolation=_ENCODINGS).best() or "").lstrip("\ufeff")


def read_sheet(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Sheet:
    """`is_header` judges a row's cells in lower case. Its row also shows the separator."""
    text, found = read_text(path), []
    try:
        for separator in ",;\t|":
            lines = io.StringIO(text, newline=None)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for _, cells in zip(range(_TITLE_ROWS), reader, strict=False):
                if is_header({cell.strip().lower() for cell in cells}):
                    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    found.append(Sheet([cell.strip() for cell in cells], rows, separator))
                    break
    except csv.Error as error:
        raise InvalidArgumentError(f"{path} is not a CSV file ({error})") from None
    if not found:
        raise InvalidArgumentError(f"{path} has no header row with {wanted}")
    header, rows, separator = max(found, key=lambda sheet: len(sheet.header))
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InvalidArgumentError(
                f"{path} line {line} has more cells than the header; put quotes around a cell "
                f"that holds {separator!r}"
            )
    size = len(header)
    return Sheet(header, [(n, (c + [""] * size)[:size]) for n, c in rows if any(c)], separator)
