"""A private Redis or Valkey server, for a service that was given no Redis URL."""

import asyncio
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import filelock
import platformdirs
import redis

from morelike.core.errors import UnavailableError
from morelike.core.processes import Child

_PACKAGE = "valkey-server>=8"
_SOCKET = "redis.sock"
_SOCKET_PATH_BYTES = 100
_log = logging.getLogger(__name__)


def server_program() -> str:
    """A server from PATH, or else conda-forge's, installed once into the user's cache."""
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    cache = platformdirs.user_cache_path("morelike", ensure_exists=True)
    with filelock.FileLock(cache / "valkey.lock"):
        if not (cache / "valkey.installed").exists():
            _log.info("installing valkey-server from conda-forge into %s", cache)
            try:
                asyncio.run(_install(cache))
            except Exception as error:
                raise UnavailableError(
                    f"no valkey-server or redis-server is on PATH, and installing one failed "
                    f"({error}); install either, or give --redis-url"
                ) from error
            (cache / "valkey.installed").touch()
    return str(cache / "valkey" / "bin" / "valkey-server")


async def _install(cache: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [_PACKAGE], virtual_packages=machine)
    await rattler.install(
        records, cache / "valkey", cache_dir=cache / "packages", show_progress=False
    )


class EmbeddedRedis:
    """Listens on a Unix socket in `folder` only, and syncs every write before it answers."""

    def __init__(self, folder: Path, inherited: Sequence[int] = ()) -> None:
        """The server holds the `inherited` descriptors, and so their locks, until it has ended."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = reachable = folder.resolve()
        self._inherited = inherited
        self._program = server_program()
        self._links = None
        if len(os.fsencode(reachable / _SOCKET)) > _SOCKET_PATH_BYTES:
            self._links = tempfile.TemporaryDirectory(prefix="morelike-")
            reachable = Path(self._links.name, "redis")
            reachable.symlink_to(self._folder)
        self.url = f"unix://{quote(str(reachable / _SOCKET))}"
        self.child = self._start()

    def revive(self) -> None:
        """Start the server again if it has died."""
        if not self.child.running:
            _log.warning("the embedded Redis ended with status %d; restarting", self.child.stop())
            self.child = self._start()

    def stop(self) -> None:
        self.child.stop(grace_seconds=60)
        if self._links:
            self._links.cleanup()

    def _start(self) -> Child:
        settings = {
            "port": "0",
            "unixsocket": _SOCKET,
            "unixsocketperm": "600",
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "loglevel": "warning",
            "logfile": "redis.log",
        }
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        child = Child([self._program, *options], cwd=self._folder, pass_fds=self._inherited)
        with redis.Redis.from_url(self.url, protocol=2) as connection:
            while child.running:
                try:
                    connection.ping()
                    return child
                except (redis.ConnectionError, redis.TimeoutError):
                    time.sleep(0.02)
        raise UnavailableError(
            f"the embedded Redis ended with status {child.stop()}; see {self._folder}/redis.log"
        )
