"""Lists of pictures with their ids and metadata: CSV, or JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from morelike.cli.cells import TYPES, typed_column
from morelike.core.errors import InvalidArgumentError
from morelike.core.metadata import shown
from morelike.core.sheets import read_sheet, read_text

_JSON_SUFFIXES = (".jsonl", ".ndjson")
_PATH_NAMES = ("path", "file", "filename")


class Listed(NamedTuple):
    """`origin` says where it was listed. With `metadata` None, a stored image keeps its own."""

    id: str
    path: Path
    metadata: dict[str, Any] | None
    origin: str


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", *_JSON_SUFFIXES) and not path.is_dir()


def read_manifest(manifest: Path, decimal: str | None) -> Iterator[Listed]:
    """A path is relative to the manifest, and is also the id unless the entry has one."""
    is_json = manifest.suffix.lower() in _JSON_SUFFIXES
    for line, entry in _json_entries(manifest) if is_json else _sheet_entries(manifest, decimal):
        origin, names = f"{manifest} line {line}", {name.lower(): name for name in entry}
        path = entry.pop(next((names[name] for name in _PATH_NAMES if name in names), ""), None)
        if not path or not isinstance(path, str) or "\0" in path:
            raise InvalidArgumentError(f"{origin} has no path")
        if not (manifest.parent / path).exists():
            path = path.replace("\\", "/")
        id = entry.pop(names.get("id", ""), None)
        if isinstance(entry.get("metadata"), dict):
            entry |= entry.pop("metadata")
        metadata = {name: value for name, value in entry.items() if value is not None}
        place = manifest.parent / Path(path).expanduser()
        yield Listed(path if id is None else str(id), place, metadata if entry else None, origin)


def _json_entries(manifest: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(read_text(manifest).replace("\r\n", "\n").split("\n"), 1):
        if text.strip():
            try:
                entry = json.loads(text)
            except (ValueError, RecursionError):
                entry = None
            if not isinstance(entry, dict):
                raise InvalidArgumentError(f"{manifest} line {line} is not one JSON object")
            yield line, entry


def _sheet_entries(manifest: Path, decimal: str | None) -> list[tuple[int, dict[str, Any]]]:
    """A header such as `zip:text` sets its column's type. An empty cell is no field."""
    header, rows, separator = read_sheet(
        manifest, lambda names: not names.isdisjoint(_PATH_NAMES), "a column named path"
    )
    entries: list[tuple[int, dict[str, Any]]] = [(line, {}) for line, _ in rows]
    for place, title in enumerate(header):
        name, _, kind = title.rpartition(":")
        if not name or kind not in TYPES:
            name, kind = title, "text" if title.lower() in ("id", *_PATH_NAMES) else ""
        cells = [row[place] for _, row in rows]
        if not name and not any(cells):
            continue
        if not name or any(name in entry for _, entry in entries[:1]):
            problem = f"repeats the name {shown(name)}" if name else "has values but no name"
            raise InvalidArgumentError(f"column {place + 1} of {manifest} {problem}")
        values = iter(typed_column(name, kind, list(filter(None, cells)), separator, decimal))
        for (_, entry), cell in zip(entries, cells, strict=True):
            entry[name] = next(values) if cell else None
    return entries
