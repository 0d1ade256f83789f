"""What commands print: JSON for programs, or aligned columns for people."""

import json
from collections.abc import Iterable, Sequence

import click
import msgspec

from morelike.core.metadata import Metadata
from morelike.core.resources import Hit, ImageInfo, Round


def printable(text: object) -> str:
    """A caller's text, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def show(as_json: bool, value: object, lines: Iterable[str]) -> None:
    """`lines` is read only if it is printed."""
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(value)))
    else:
        for line in lines:
            click.echo(line)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterable[str]:
    cells = [list(header), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _fields(metadata: Metadata) -> str:
    return json.dumps(metadata, ensure_ascii=False, sort_keys=True) if metadata else ""


def hit_lines(hits: Sequence[Hit]) -> Iterable[str]:
    rows = (
        (f"{hit.score:+.3f}", "yes" if hit.relevant else "no", hit.id, _fields(hit.metadata))
        for hit in hits
    )
    return table(("SCORE", "RELEVANT", "ID", "METADATA"), rows)


def image_lines(images: Iterable[ImageInfo]) -> Iterable[str]:
    rows = (
        (
            image.id,
            f"{image.state}: {image.error}" if image.error else image.state,
            f"{image.width}x{image.height}" if image.searchable else "",
            _fields(image.metadata),
        )
        for image in images
    )
    return table(("ID", "STATE", "SIZE", "METADATA"), rows)


def round_lines(round: Round) -> Iterable[str]:
    yield f"Session {round.session.name}"
    yield "\nResults"
    yield from hit_lines(round.results)
    if round.suggestions:
        yield "\nLabel these next"
        yield from hit_lines(round.suggestions)
