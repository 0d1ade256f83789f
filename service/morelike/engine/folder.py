"""The data folder of one `morelike serve`."""

import fcntl
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morelike.core import limits
from morelike.core.errors import FailedPreconditionError, LimitError

# The embedded Redis of a server that was killed holds the lock while it finishes its last write.
_LOCK_SECONDS = 10


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.redis = self.path / "redis"
        self.snapshots = self.path / "snapshots"
        self.blobs_url = str(self.path / "blobs")
        self.keys = self.path / limits.KEYS_FILE
        self._redis_url = self.redis / "url"

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Create the folder and keep other servers out. Gives the lock's file descriptor."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = (self.path / limits.DATA_FOLDER_LOCK).open("a")
        except OSError as error:
            raise FailedPreconditionError(
                f"cannot write to the data folder {self.path}: {error.strerror}"
            ) from None
        with file:
            deadline = time.monotonic() + _LOCK_SECONDS
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise FailedPreconditionError(
                            f"another morelike serve is using {self.path}; give each its own --data"
                        ) from None
                    time.sleep(0.05)
            try:
                yield file.fileno()
            finally:  # A child's tether may keep its copy of the descriptor a moment longer.
                fcntl.flock(file, fcntl.LOCK_UN)

    def is_in_use(self) -> bool:
        with suppress(FileNotFoundError), (self.path / limits.DATA_FOLDER_LOCK).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def require_room(self) -> None:
        """Redis stops when it cannot write its log, so other writes stop a little earlier."""
        if shutil.disk_usage(self.path).free < limits.SPARE_DISK_BYTES:
            raise LimitError(
                f"the server's disk has under {limits.SPARE_DISK_BYTES // limits.MIB} MiB left; "
                "free some space, or remove images"
            )

    def announce_redis(self, url: str) -> None:
        self._redis_url.write_text(url)

    def running_redis_url(self) -> str:
        try:
            return self._redis_url.read_text()
        except FileNotFoundError:
            raise FailedPreconditionError(
                f"no morelike serve has run on {self.path}; give its --data folder, or --redis-url"
            ) from None
