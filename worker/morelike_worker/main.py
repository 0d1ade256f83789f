"""The `morelike-worker` command."""

from pathlib import Path

import click

from morelike.cli import options
from morelike.core.background import stop_on_signals
from morelike.core.processes import use_one_thread_for_algebra


@click.command(cls=options.Command)
@options.storage
@options.worker
def main(
    data: Path,
    redis_url: str | None,
    blobs: str | None,
    processes: int,
    lease_seconds: float,
    decode_seconds: float,
) -> None:
    """Turn queued pictures into feature sets. Run as many workers as you like, on any host.

    Without --redis-url, it joins the `morelike serve` that uses the same --data folder.
    """
    use_one_thread_for_algebra()
    options.log_to_stderr()
    stopping = stop_on_signals()

    from morelike.engine.folder import DataFolder
    from morelike.state.state import State
    from morelike_worker.worker import work

    folder = DataFolder(data)
    state = State(redis_url or folder.running_redis_url(), blobs or folder.blobs_url)
    state.database.check_format()
    work(state, processes, lease_seconds, decode_seconds, stopping)
