"""From a spreadsheet's column of text to typed metadata values."""

import re
from collections.abc import Sequence

from morelike.core.errors import InvalidArgumentError
from morelike.core.metadata import Value, shown

TYPES = ("text", "number", "list")
_BOOLEANS = {"true": True, "false": False}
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
) -> list[Value]:
    """One type for all of the cells, none of which is empty. `kind` is one of `TYPES`, or empty.

    Digits with a leading zero, or over 15 of them, are a code and stay text.
    """
    if kind == "list":
        return [[item for part in re.split("[;,|]", c) if (item := part.strip())] for c in cells]
    if not kind and all(cell.lower() in _BOOLEANS for cell in cells):
        return [_BOOLEANS[cell.lower()] for cell in cells]
    marks = decimal or ".,"
    readings = [
        [_number(c, m) for c in cells] for m in marks if all(map(_NUMBERS[m].fullmatch, cells))
    ]
    if kind == "number" and not readings:
        odd = next((c for c in cells if not any(_NUMBERS[m].fullmatch(c) for m in marks)), cells[0])
        raise InvalidArgumentError(f"{shown(odd)} in column {shown(name)} is not a number")
    if kind == "text" or not readings:
        return list(cells)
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
