"""The connection to Redis, its key names and its scripts. docs/storage.md lists the keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import resources
from typing import Any

import redis

from morelike.core import limits
from morelike.core.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    LimitError,
    UnavailableError,
    error_for,
)

FORMAT_VERSION = 1
ROOT = "morelike:"
_REFUSAL = "REFUSED "
_TIMEOUT_SECONDS = 10


def prefix(generation: str) -> str:
    """What the keys of one collection start with."""
    return f"{ROOT}c:{generation}:"


@cache
def _source(name: str) -> str:
    folder = resources.files("morelike.state") / "scripts"
    constants = "".join(
        f"local {constant} = {value!r}\n"
        for constant, value in {
            "ROOT": ROOT,
            "BACKLOG_IMAGES": limits.BACKLOG_IMAGES,
            "CHANGES_KEPT": limits.CHANGES_KEPT,
            "RETRY_WINDOW_SECONDS": limits.RETRY_WINDOW_SECONDS,
        }.items()
    )
    return constants + (folder / "common.lua").read_text() + (folder / f"{name}.lua").read_text()


@contextmanager
def translated_errors() -> Iterator[None]:
    """Turn what Redis and its scripts raise into morelike's errors."""
    try:
        yield
    except redis.OutOfMemoryError as error:
        raise LimitError("Redis is out of memory; raise its maxmemory or remove images") from error
    except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError) as error:
        raise UnavailableError("Redis cannot be reached just now; try again") from error
    except redis.ResponseError as error:
        if str(error).startswith(_REFUSAL):
            raise error_for(*str(error).removeprefix(_REFUSAL).split(" ", 1)) from None
        if str(error).startswith("MISCONF"):
            raise LimitError("Redis cannot write to its disk; free some space there") from error
        raise


class Database:
    """Redis. No command is retried here: a repeat is safe only under a caller's request id."""

    def __init__(self, url: str) -> None:
        try:
            self.redis: Any = redis.Redis.from_url(
                url, protocol=2, socket_timeout=_TIMEOUT_SECONDS, max_connections=4096
            )
        except ValueError as error:
            raise InvalidArgumentError(f"the Redis URL is not valid: {error}") from None
        self._script = cache(lambda name: self.redis.register_script(_source(name)))

    def call(self, *command: Any, **options: Any) -> Any:
        with translated_errors():
            return self.redis.execute_command(*command, **options)

    def run(self, script: str, function: str, generation: str, *arguments: Any) -> Any:
        """Call one function of `scripts/{script}.lua`, atomically, for one collection."""
        with translated_errors():
            return self._script(script)(args=[function, generation, *arguments])

    def check_format(self) -> None:
        """Mark an empty database with our format, and refuse one that has another."""
        key = ROOT + "format"
        found = self.call("GET", key)
        if found is None:
            self.call("SET", key, FORMAT_VERSION, "NX")
        elif int(found) != FORMAT_VERSION:
            raise FailedPreconditionError(
                f"Redis holds morelike data of format {int(found)}, and this release reads format "
                f"{FORMAT_VERSION}; upgrade morelike"
            )

    def close(self) -> None:
        self.redis.connection_pool.disconnect()
