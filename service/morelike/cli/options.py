"""Options that several commands share. Each has a `MORELIKE_*` variable."""

import functools
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from morelike.client.client import Client
from morelike.core import limits
from morelike.core.errors import MorelikeError
from morelike.core.processes import core_count

F = TypeVar("F", bound=Callable[..., Any])
POSITIVE = click.FloatRange(0, min_open=True)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_RETRY_SECONDS = 2


class Command(click.Command):
    """Reports a morelike error in one line, and exits with status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MorelikeError as error:
            if ctx.params.get("as_json"):
                click.echo(json.dumps({"error": {"reason": error.reason, "message": str(error)}}))
            raise click.ClickException(str(error)) from None


class JsonObject(click.ParamType[dict[str, Any]]):
    name = "json"

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, Any]:
        try:
            parsed = json.loads(value)
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            self.fail(f'{value!r} is not a JSON object such as \'{{"shop": "eu"}}\'', param, ctx)
        return parsed


def setting(flag: str, *names: str, **options: Any) -> Callable[[F], F]:
    """An option that can also be set by the variable `MORELIKE_` + its name."""
    variable = "MORELIKE_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    options.setdefault("show_default", True)
    return click.option(flag, *names, envvar=variable, show_envvar=True, **options)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("morelike").setLevel(logging.INFO)


def _connect(ctx: click.Context, _: click.Parameter, address: str) -> Client:
    return ctx.with_resource(Client(address, retry_seconds=_RETRY_SECONDS))


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
connection = together(
    setting(
        "--address", "client", default=limits.DEFAULT_ADDRESS, callback=_connect, help="The server."
    ),
    as_json,
)
collection = together(
    setting("--collection", default=limits.DEFAULT_COLLECTION, help="The collection."), connection
)
where = click.option(
    "--where", type=JsonObject(), help='A metadata filter, such as \'{"price": {"$lt": 10}}\'.'
)
preset = setting("--preset", help="The preset of a new collection: default, codewords, multimodal.")
storage = together(
    setting(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default=limits.DEFAULT_DATA_FOLDER,
        help="The folder for the embedded Redis, blobs and snapshots.",
    ),
    setting("--redis-url", help="A Redis 7 or Valkey to use in place of the embedded one."),
    setting("--blobs", show_default="DATA/blobs", help="A folder that servers and workers share."),
)
worker = together(
    setting(
        "--processes",
        type=click.IntRange(1),
        default=lambda: min(core_count(), 16),
        show_default="one a core, at most 16",
        help="Pictures that the worker describes at once.",
    ),
    setting(
        "--lease-seconds",
        type=POSITIVE,
        default=limits.JOB_LEASE_SECONDS,
        help="How long a worker may be silent before another takes its jobs.",
    ),
    setting(
        "--decode-seconds",
        type=POSITIVE,
        default=limits.DECODE_SECONDS,
        help="How long one picture may take before it is marked failed.",
    ),
)
