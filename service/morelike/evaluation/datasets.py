"""Labelled pictures: a folder with a `labels.csv`, or with one folder for each class."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morelike.core.errors import InvalidArgumentError
from morelike.core.files import PICTURE_SUFFIX, walk
from morelike.core.metadata import shown
from morelike.core.sheets import read_sheet
from morelike.core.tables import Array

_SPLITS = {"pool": True, "train": True, "test": False, "val": False, "": None}


class _Entry(NamedTuple):
    path: Path
    in_pool: bool | None
    labels: frozenset[str]
    difficult: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Dataset:
    """`truth[c, i]` is +1 if picture i has class c, -1 if not, and 0 if it is marked difficult.

    Sessions ask for labels in the pool, and are scored on the other pictures.
    """

    paths: Sequence[Path]
    ids: Sequence[str]
    classes: Sequence[str]
    truth: Array
    in_pool: Array

    def subset(self, kept: Array) -> "Dataset":
        """Some of the pictures, with the classes that still occur in both splits."""
        truth, in_pool = self.truth[:, kept], self.in_pool[kept]
        usable = ((truth > 0) & in_pool).any(axis=1) & ((truth > 0) & ~in_pool).any(axis=1)
        if not usable.any():
            raise InvalidArgumentError(
                "no class has a readable picture in both the pool and the test split"
            )
        paths, ids = [self.paths[i] for i in kept], [self.ids[i] for i in kept]
        classes = [self.classes[i] for i in np.flatnonzero(usable).tolist()]
        return Dataset(paths, ids, classes, truth[usable], in_pool)


def load_dataset(folder: Path) -> Dataset:
    table = next((path for path in folder.iterdir() if path.name.lower() == "labels.csv"), None)
    entries = list(_from_table(table) if table else _from_folders(folder))
    if not entries:
        raise InvalidArgumentError(
            f"{folder} has no labelled pictures: it needs a labels.csv with the columns file and "
            "labels, or one folder of pictures for each class"
        )
    classes = sorted({name for entry in entries for name in entry.labels})
    truth = [
        [1 if name in entry.labels else 0 if name in entry.difficult else -1 for entry in entries]
        for name in classes
    ]
    paths = [entry.path for entry in entries]
    ids = [ascii(os.path.relpath(path, folder)) for path in paths]
    shaped = np.array(truth, np.int8).reshape(len(classes), len(entries))
    return Dataset(paths, ids, classes, shaped, _pool(entries, ids))


def _pool(entries: Sequence[_Entry], ids: Sequence[str]) -> Array:
    """Pictures with no split of their own alternate between the two, within each set of labels."""
    in_pool = np.array([bool(entry.in_pool) for entry in entries])
    unsplit = defaultdict(list)
    for place, entry in enumerate(entries):
        if entry.in_pool is None:
            unsplit[entry.labels].append((hashlib.sha1(ids[place].encode()).digest(), place))
    ordered = [place for group in unsplit.values() for _, place in sorted(group)]
    in_pool[ordered[::2]] = True
    return in_pool


def _from_folders(folder: Path) -> Iterator[_Entry]:
    for path in walk(folder):
        parts = path.relative_to(folder).parts
        if len(parts) > 1 and PICTURE_SUFFIX.fullmatch(path.suffix):
            yield _Entry(path, None, frozenset(parts[:1]))


def _from_table(table: Path) -> Iterator[_Entry]:
    seen: dict[Path, int] = {}
    header, rows, _ = read_sheet(table, {"file", "labels"}.issubset, "the columns file and labels")
    for line, cells in rows:
        row = defaultdict(str, zip(map(str.lower, header), cells, strict=True))
        name, where = row["file"].replace("\\", "/"), f"{table} line {line}"
        places = (table.parent / name, table.parent / "images" / name)
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InvalidArgumentError(f"{where}: no file {shown(name)} beside it or in images/")
        if seen.setdefault(path, line) != line:
            raise InvalidArgumentError(
                f"{where} repeats {shown(name)} of line {seen[path]}; list each file once, "
                "with ';' between its classes"
            )
        if row["split"].lower() not in _SPLITS:
            raise InvalidArgumentError(f"{where}: split is pool or test, not {shown(row['split'])}")
        labels, difficult = (
            frozenset(filter(None, map(str.strip, row[column].split(";"))))
            for column in ("labels", "difficult")
        )
        yield _Entry(path, _SPLITS[row["split"].lower()], labels, difficult)
