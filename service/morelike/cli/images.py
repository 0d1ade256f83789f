"""Commands for collections and images."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from morelike.cli import options
from morelike.cli.folders import add_files, files_by_id, open_or_create
from morelike.cli.output import image_lines, show, table
from morelike.client.client import Client
from morelike.core import limits
from morelike.core.filters import Where
from morelike.core.metadata import encode_metadata
from morelike.core.resources import IMAGE_STATES, ImageState


@click.command(cls=options.Command)
@click.argument("name")
@options.preset
@options.connection
def create(client: Client, name: str, preset: str | None, as_json: bool) -> None:
    """Create an empty collection."""
    info = client.create_collection(name, preset or limits.DEFAULT_PRESET).info()
    show(as_json, info, [f"Created collection {name} with preset {info.preset}"])


@click.command(cls=options.Command)
@click.argument("name")
@click.confirmation_option(prompt="Delete the collection with all of its images and sessions?")
@options.connection
def delete(client: Client, name: str, as_json: bool) -> None:
    """Delete a collection."""
    client.delete_collection(name)
    show(as_json, {"deleted": name}, [f"Deleted collection {name}"])


@click.command(cls=options.Command)
@click.option("--collection", help="Show only this collection.")
@options.connection
def status(client: Client, collection: str | None, as_json: bool) -> None:
    """List collections with their counts and backlog."""
    infos = [client.collection(collection).info()] if collection else client.collections()
    rows = ((info.name, info.preset, info.ready, info.queued, info.failed) for info in infos)
    show(as_json, infos, table(("COLLECTION", "PRESET", "READY", "QUEUED", "FAILED"), rows))


@click.command(cls=options.Command)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--id", help="The id of a single file.")
@click.option("--prefix", default="", help="Put this before each id.")
@click.option("--metadata", type=options.JsonObject(), help="Metadata for each image.")
@click.option("--wait/--no-wait", default=True, help="Wait until the images are searchable.")
@options.preset
@options.collection
def add(
    client: Client,
    collection: str,
    paths: tuple[Path, ...],
    id: str | None,
    prefix: str,
    metadata: dict[str, Any] | None,
    wait: bool,
    preset: str | None,
    as_json: bool,
) -> None:
    """Add files and folders, and create the collection if need be.

    An image's id is its path below the folder. Files that are unchanged since they were added are
    passed over, so run it again to resume. It exits with status 1 if a picture failed.
    """
    if id is not None and (len(paths) > 1 or paths[0].is_dir()):
        raise click.UsageError("--id takes a single file; for several, use --prefix")
    encode_metadata(metadata or {})
    files = files_by_id(paths, prefix) if id is None else {prefix + id: paths[0]}
    target, named = open_or_create(client, collection, preset), set(paths)
    report = add_files(target, files, metadata, wait, may_skip=lambda path: path not in named)
    show(as_json, report, report.lines())
    if report.failed:
        raise click.exceptions.Exit(1)


@click.command(cls=options.Command)
@click.argument("id")
@options.collection
def get(client: Client, collection: str, id: str, as_json: bool) -> None:
    """Show one image's state and metadata."""
    image = client.collection(collection).get(id)
    show(as_json, image, image_lines([image]))


@click.command(cls=options.Command)
@click.option("--state", type=click.Choice(IMAGE_STATES), help="Only images in this state.")
@options.where
@options.collection
def images(
    client: Client, collection: str, state: ImageState | None, where: Where | None, as_json: bool
) -> None:
    """List images."""
    found = list(client.collection(collection).images(state=state, where=where))
    show(as_json, found, image_lines(found))


@click.command(cls=options.Command)
@click.argument("id")
@click.argument("metadata", type=options.JsonObject())
@click.option("--replace", is_flag=True, help="Drop all other fields.")
@options.collection
def update(
    client: Client, collection: str, id: str, metadata: dict[str, Any], replace: bool, as_json: bool
) -> None:
    """Set metadata fields from a JSON object. A null drops its field."""
    image = client.collection(collection).update(id, metadata, replace=replace)
    show(as_json, image, image_lines([image]))


@click.command(cls=options.Command)
@click.argument("id")
@click.argument("file", type=click.File("wb", lazy=True))
@options.collection
def preview(client: Client, collection: str, id: str, file: BinaryIO, as_json: bool) -> None:
    """Save an image's preview as a JPEG file, or with - to standard output."""
    size = file.write(client.collection(collection).preview(id))
    show(as_json, {"file": file.name, "bytes": size}, [])


@click.command(cls=options.Command)
@click.argument("ids", nargs=-1)
@options.where
@click.option("--purge", is_flag=True, help="Also take the images out of every session.")
@click.option("--missing-ok", is_flag=True, help="Pass over unknown ids.")
@options.collection
def remove(
    client: Client,
    collection: str,
    ids: tuple[str, ...],
    where: Where | None,
    purge: bool,
    missing_ok: bool,
    as_json: bool,
) -> None:
    """Remove images by id or by filter."""
    if not ids and where is None:
        raise click.UsageError("give the ids to remove, or --where")
    target = client.collection(collection)
    removed = target.remove(ids, where=where, purge=purge, missing_ok=missing_ok)
    show(as_json, {"removed": removed}, [f"{removed} removed"])


COMMANDS = (create, delete, status, add, get, images, update, preview, remove)
