"""Real morelike processes, started as a user starts them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

import psutil
from click.testing import CliRunner

from morelike.cli.main import main
from morelike.core import limits
from morelike.storage.storage import Storage


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.02)
    return result


def fetch(url, body=None, **headers):
    """The status and the text of an answer."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        response = opener.open(urllib.request.Request(url, body, named))
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def cli(*arguments, status=0, env=None):
    """Run the command in this process, and return what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def environment(**extra):
    """Ours, without morelike's settings. An extra PYTHONPATH comes before ours."""
    ours = {k: v for k, v in os.environ.items() if not k.startswith("MORELIKE_")}
    if "PYTHONPATH" in extra and "PYTHONPATH" in ours:
        extra["PYTHONPATH"] += os.pathsep + ours["PYTHONPATH"]
    return ours | extra


class Program:
    def __init__(self, module, arguments, log, env=None, launcher=(), python=sys.executable):
        self._command = [*launcher, python, "-m", module]
        self._arguments = [str(argument) for argument in arguments]
        self._environment = environment(**(env or {}))
        self.log = log
        self.start()

    def start(self):
        with self.log.open("w") as file:
            self.process = subprocess.Popen(
                self._command + self._arguments, stdout=file, stderr=file, env=self._environment
            )

    def own(self):
        return psutil.Process(self.process.pid)

    def family(self, word=""):
        """Its descendants whose command line holds the word, without their tethers."""
        found = []
        for child in self.own().children(recursive=True):
            try:
                line = child.cmdline()
            except psutil.Error:
                continue
            if line and line[0] != "/bin/sh" and word in " ".join(line):
                found.append(child)
        return found

    def printed(self, pattern):
        def look():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return eventually(look, 240)

    def stop(self, how=signal.SIGTERM):
        """Also checks that nothing it started is left running."""
        if self.process.poll() is None:
            family = self.family()
            self.process.send_signal(how)
            self.process.wait(60)
            eventually(lambda: all(map(is_gone, family)))
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Service(Program):
    """`morelike serve` on a free port, which it keeps across restarts."""

    def __init__(self, folder, *arguments, processes=1, **options):
        folder.mkdir(exist_ok=True)
        self.data = folder / "data"
        self.address = None
        ports = "--port", 0, "--metrics-port", 0, "--console-port", 0
        # Each further decoding process takes seconds to start.
        arguments = ["serve", "--data", self.data, *ports, "--processes", processes, *arguments]
        super().__init__("morelike", arguments, folder / "serve.log", **options)

    def start(self):
        if self.address:
            self._arguments += ["--port", self.address.rpartition(":")[2]]
        super().start()
        self.address, self.metrics_url = self.printed(r'serving on (\S+), .* at ([^\s"]+)').groups()
        self.console = self.printed(r'console is at ([^\s"]+)')[1]

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    @property
    def redis_url(self):
        if "--redis-url" in self._arguments:
            return self._arguments[self._arguments.index("--redis-url") + 1]
        return (self.data / "redis" / "url").read_text()

    @property
    def storage_flags(self):
        return "--redis-url", self.redis_url, "--blobs", self.data / "blobs"

    def keys(self, pattern):
        """Those of all partitions."""
        nodes = self.storage().database.call_primaries("KEYS", pattern)
        return [key for keys in nodes for key in keys]

    def blobs(self):
        return sorted(path for path in (self.data / "blobs").rglob("*") if path.is_file())

    def metrics(self):
        return fetch(self.metrics_url)[1]

    def is_ready(self):
        return fetch(self.metrics_url.replace("metrics", "readyz"))[0] == 200

    def storage(self):
        return Storage(self.redis_url, str(self.data / "blobs"))

    def settle(self, *names):
        """Wait until the fits of these collections are as fresh as workers keep them."""
        storage = self.storage()

        def is_fresh(name):
            drift = storage.fits.drift(storage.collections.get(name).feature_version)
            return drift.published and drift.churn <= limits.DRIFT_WHEN_QUIET * drift.size

        eventually(lambda: all(map(is_fresh, names)))

    def worker(self, log, *arguments, **options):
        is_embedded = "--redis-url" not in self._arguments
        storage = ("--data", self.data) if is_embedded else self.storage_flags
        return Program("morelike_worker", [*storage, *arguments], log, **options)

    def replica(self, folder, *arguments):
        """A second server on the same Redis and blobs."""
        return Service(folder, *self.storage_flags, "--no-worker", *arguments)
