"""Real morelike processes, started as a user starts them."""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request

import psutil


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def environment(**extra):
    return {k: v for k, v in os.environ.items() if not k.startswith("MORELIKE_")} | extra


class Program:
    def __init__(self, module, arguments, log, env=None, launcher=()):
        self._command = [*launcher, sys.executable, "-m", module]
        self._arguments = [str(argument) for argument in arguments]
        self._environment = environment(**(env or {}))
        self.log = log
        self.start()

    def start(self):
        with self.log.open("w") as file:
            self.process = subprocess.Popen(
                self._command + self._arguments, stdout=file, stderr=file, env=self._environment
            )

    def family(self, word=""):
        """Its descendants whose command line holds the word, without their tethers."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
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

    def __init__(self, folder, *arguments, **options):
        folder.mkdir(exist_ok=True)
        self.data = folder / "data"
        self.address = None
        arguments = ["serve", "--data", self.data, "--port", 0, "--metrics-port", 0, *arguments]
        super().__init__("morelike", arguments, folder / "serve.log", **options)

    def start(self):
        if self.address:
            self._arguments += ["--port", self.address.rpartition(":")[2]]
        super().start()
        self.address, self._metrics = self.printed(r"serving on (\S+), .* at (\S+)").groups()

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    @property
    def redis_url(self):
        return (self.data / "redis" / "url").read_text()

    def blobs(self):
        return sorted(path for path in (self.data / "blobs").rglob("*") if path.is_file())

    def metrics(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(self._metrics).read().decode()

    def worker(self, log, *arguments, **options):
        return Program("morelike_worker", ["--data", self.data, *arguments], log, **options)

    def replica(self, folder):
        """A second server on the same Redis and blobs."""
        shared = "--redis-url", self.redis_url, "--blobs", self.data / "blobs"
        return Service(folder, *shared, "--no-worker")
