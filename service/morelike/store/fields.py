"""Metadata as columns, for filters and groups. A column is built when a call first needs it."""

import math
import operator
import threading
from collections.abc import Hashable, Sequence

import msgspec
import numpy as np
from cachetools import LRUCache

from morelike.core.filters import AllOf, AnyOf, Compare, Contains, Exists, Filter, Not, OneOf
from morelike.core.metadata import Value, decode_metadata
from morelike.core.tables import Array
from morelike.store.growing import Growing

MISSING = -1
_KEPT = 64
_OPERATORS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def _key(value: Value) -> Hashable:
    """Equal keys for equal values. Python alone would take True for 1."""
    if isinstance(value, list):
        return tuple(_key(item) for item in value)
    return bytes([value]) if isinstance(value, bool) else value


class _Column:
    """One field. Each distinct value has a code, and the items of lists are listed apart."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._code_of: dict[Hashable, int] = {}
        self._keys: list[Hashable] = []
        self.codes = Growing(np.int32)
        self._numbers = Growing(np.float64)
        self._item_rows = Growing(np.int32)
        self._item_codes = Growing(np.int32)

    def extend(self, metadata: Sequence[bytes]) -> None:
        values = [decode_metadata(encoded).get(self._field) for encoded in metadata]
        items = [
            (row, self._code(item))
            for row, value in enumerate(values, len(self.codes.values))
            if isinstance(value, list)
            for item in value
        ]
        self._item_rows.extend([row for row, _ in items])
        self._item_codes.extend([code for _, code in items])
        self.codes.extend([MISSING if value is None else self._code(value) for value in values])
        self._numbers.extend(np.array([v if type(v) in (int, float) else math.nan for v in values]))

    def test(self, condition: OneOf | Contains | Compare | Exists, rows: slice) -> Array:
        codes = self.codes.values[rows]
        match condition:
            case Exists():
                return np.asarray(codes != MISSING)
            case OneOf(_, values):
                return np.isin(codes, self._known(values))
            case Contains(_, value):
                first, last = np.searchsorted(self._item_rows.values, (rows.start, rows.stop))
                held = np.isin(self._item_codes.values[first:last], self._known([value]))
                passed = np.zeros(len(codes), bool)
                passed[self._item_rows.values[first:last][held] - rows.start] = True
                return passed
            case Compare():
                return self._compare(condition, codes, self._numbers.values[rows])

    def _compare(self, condition: Compare, codes: Array, numbers: Array) -> Array:
        holds, bound = _OPERATORS[condition.comparison], condition.bound
        if isinstance(bound, str):
            passed, unsure = np.zeros(len(codes), bool), codes != MISSING
        else:  # Two large integers can round to one float, so ties are settled exactly.
            passed, unsure = holds(numbers, float(bound)), numbers == float(bound)
        distinct, inverse = np.unique(codes[unsure], return_inverse=True)
        kind = str if isinstance(bound, str) else int | float
        keys = [self._keys[code] for code in distinct.tolist()]
        verdicts = [isinstance(key, kind) and holds(key, bound) for key in keys]
        passed[unsure] = np.array(verdicts, bool)[inverse]
        return passed

    def _known(self, values: Sequence[Value]) -> list[int]:
        return [self._code_of[key] for key in map(_key, values) if key in self._code_of]

    def _code(self, value: Value) -> int:
        key = _key(value)
        code = self._code_of.setdefault(key, len(self._keys))
        if code == len(self._keys):
            self._keys.append(key)
        return code


class Fields:
    """Answers over an append-only list of metadata. Each row is parsed and tested only once."""

    def __init__(self, metadata: Sequence[bytes]) -> None:
        self._metadata = metadata
        self._lock = threading.Lock()
        self._columns: LRUCache[str, _Column] = LRUCache(_KEPT)
        self._verdicts: LRUCache[bytes, Growing] = LRUCache(_KEPT)

    def passing(self, where: Filter, size: int) -> Array:
        """For each of the first `size` rows, whether it passes."""
        with self._lock:
            verdicts = self._verdicts.setdefault(msgspec.msgpack.encode(where), Growing(bool))
            if len(verdicts.values) < size:
                verdicts.extend(self._test(where, slice(len(verdicts.values), size)))
            return verdicts.values[:size]

    def groups(self, field: str, size: int) -> Array:
        """For each of the first `size` rows, a code for its value of the field, or `MISSING`."""
        with self._lock:
            return self._column(field, size).codes.values[:size]

    def _test(self, where: Filter, rows: slice) -> Array:
        match where:
            case Not(inner):
                return ~self._test(inner, rows)
            case AllOf(parts) | AnyOf(parts):
                combine = np.logical_and if isinstance(where, AllOf) else np.logical_or
                passed = np.full(rows.stop - rows.start, isinstance(where, AllOf))
                for part in parts:
                    passed = combine(passed, self._test(part, rows))
                return passed
            case _:
                return self._column(where.field, rows.stop).test(where, rows)

    def _column(self, field: str, size: int) -> _Column:
        if field not in self._columns:
            self._columns[field] = _Column(field)
        column = self._columns[field]
        if len(column.codes.values) < size:
            column.extend(self._metadata[len(column.codes.values) : size])
        return column
