"""From a spreadsheet's column of text to typed metadata values."""

import re
from collections.abc import Sequence

from morelike.core.errors import InvalidArgumentError
from morelike.core.metadata import Value, shown

TYPES = ("text", "number", "list")
_BOOLEANS = {"true": True, "false": False}
# What spreadsheets and data frames write where a number is missing.
_NO_NUMBER = re.compile(r"n/?a|nan|null|none|-+|#[a-z/0]+[!?]?", re.IGNORECASE)
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}([{others} \u00a0\u202f][0-9]{{3}})+)"
        rf"([{mark}][0-9]+([eE][-+]?[0-9]{{1,2}})?)?"
    )
    for mark, others in ((".", ","), (",", "."))
}


def _number(cell: str, mark: str) -> Value:
    plain = re.sub(rf"[^-+0-9eE{mark}]", "", cell).replace(mark, ".")
    return float(plain) if "." in plain else int(plain)


def typed_column(
    name: str, kind: str, cells: Sequence[str], separator: str, decimal: str | None
) -> Sequence[Value | None]:
    """One type for all of the cells, none of which is empty. `kind` is one of `TYPES`, or empty.

    Digits with a leading zero, or over 15 of them, are a code and stay text.
    """
    if kind == "list":
        return [[item for part in re.split("[;,|]", c) if (item := part.strip())] for c in cells]
    if not kind and all(cell.lower() in _BOOLEANS for cell in cells):
        return [_BOOLEANS[cell.lower()] for cell in cells]
    marks = decimal or ".,"
    given = [cell for cell in cells if not _NO_NUMBER.fullmatch(cell)]
    odd = [cell for cell in given if not any(_NUMBERS[mark].fullmatch(cell) for mark in marks)]
    looks_like_text = 2 * len(odd) >= len(given) or any(map(str.isdigit, odd))
    if kind == "text" or (not kind and looks_like_text):
        return cells
    if odd:
        raise InvalidArgumentError(
            f"{shown(odd[0])} in column {shown(name)} is not a number; correct it, or name the "
            f"column {shown(f'{name}:text')}"
        )
    numbers = iter(_numbers(name, given, separator, marks))
    return [None if _NO_NUMBER.fullmatch(cell) else next(numbers) for cell in cells]


def _numbers(name: str, cells: Sequence[str], separator: str, marks: str) -> list[Value]:
    readings = [
        [_number(c, m) for c in cells] for m in marks if all(map(_NUMBERS[m].fullmatch, cells))
    ]
    if not readings:
        raise InvalidArgumentError(f"column {shown(name)} has both '.' and ',' as decimal marks")
    unclear = [
        cell for cell, *values in zip(cells, *readings, strict=True) if values[0] != values[-1]
    ]
    # A spreadsheet that separates by commas writes decimal points.
    if unclear and (separator != "," or any("," in cell for cell in unclear)):
        raise InvalidArgumentError(
            f"{shown(unclear[0])} in column {shown(name)} can be read in two ways; say which is "
            "the decimal mark with --decimal . or --decimal ,"
        )
    return readings[0]
