"""The `serve` command."""

import shlex
import shutil
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from morelike.cli import options
from morelike.cli.folders import add_files, files_by_id, open_or_create
from morelike.cli.output import printable
from morelike.client.client import Client
from morelike.core import limits
from morelike.core.background import stop_on_signals
from morelike.core.errors import MorelikeError
from morelike.core.processes import use_one_thread_for_algebra

_PORT = click.IntRange(0, 65535)
_METRICS_OFFSET = 1000


@click.command(cls=options.Command)
@click.argument("folder", required=False, type=options.FOLDER)
@options.storage
@options.setting("--host", default="127.0.0.1", help="The address to listen on.")
@options.setting("--port", type=_PORT, default=limits.DEFAULT_PORT, help="For gRPC; 0 is any.")
@options.setting("--metrics-port", type=_PORT, show_default="PORT + 1000", help="For Prometheus.")
@options.setting("--worker/--no-worker", default=True, help="Run a worker too.")
@options.worker
@options.setting("--collection", default=limits.DEFAULT_COLLECTION, help="Where FOLDER goes.")
@options.preset
def serve(folder: Path | None, collection: str, preset: str | None, **settings: Any) -> None:
    """Run the service on this machine, and add FOLDER to it."""
    use_one_thread_for_algebra()
    options.log_to_stderr()
    stopping = stop_on_signals()

    from morelike.server.service import Settings, running_service

    if settings["metrics_port"] is None:
        beside = settings["port"] + _METRICS_OFFSET
        settings["metrics_port"] = beside if settings["port"] and beside <= 65535 else 0
    with running_service(Settings(**settings)) as server:
        click.echo(f"morelike is serving on {server.address}, with metrics at {server.metrics_url}")
        arguments = server.address, folder, collection, preset, stopping
        threading.Thread(target=_welcome, args=arguments, daemon=True).start()
        stopping.wait()


def _welcome(
    address: str, folder: Path | None, name: str, preset: str | None, stopping: threading.Event
) -> None:
    example = None
    if folder:
        click.echo(f"Adding {printable(folder)} to collection {printable(name)}")
        try:
            with Client(address, timeout=None) as client:
                collection = open_or_create(client, name, preset)
                click.echo("\n".join(add_files(collection, files_by_id([folder])).lines()))
                example = next((image.id for image in collection.images(state="ready")), None)
        except MorelikeError as error:
            if stopping.is_set():
                return
            click.echo(f"Error: {error}", err=True)
    click.echo("\nTry this in another terminal (Ctrl-C here stops the service):")
    click.echo("\n".join(f"  {printable(line)}" for line in _next_steps(address, name, example)))


def _next_steps(address: str, collection: str, example: str | None) -> Iterator[str]:
    if not shutil.which("morelike"):
        yield f'export PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"'
    if address != limits.DEFAULT_ADDRESS:
        yield f"export MORELIKE_ADDRESS={shlex.quote(address)}"
    if collection != limits.DEFAULT_COLLECTION:
        yield f"export MORELIKE_COLLECTION={shlex.quote(collection)}"
    yield f"morelike query --id {shlex.quote(example)}" if example else "morelike add FOLDER"
    yield "morelike status"
    yield "morelike --help"
