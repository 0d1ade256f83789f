import itertools
import os
from pathlib import Path

import pytest
from hypothesis import settings

from morelike import Client
from morelike.runtime.processes import use_one_thread_for_algebra

use_one_thread_for_algebra()
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")

from support.cluster import service_on  # noqa: E402

_numbers = itertools.count()


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A service that tests share, each with collections of its own."""
    # Between its tests it would unload the networks, and take seconds to load each again.
    arguments = "--processes", 2, "--idle-seconds", "inf"
    with service_on(tmp_path_factory.mktemp("shared"), *arguments) as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    with Client(service.address) as connected:
        yield connected


@pytest.fixture
def new_collection(client):
    names = []

    def create(preset="default"):
        names.append(f"test-{next(_numbers)}")
        return client.create_collection(names[-1], preset)

    yield create
    for info in client.collections():
        if info.name in names:
            client.delete_collection(info.name)


@pytest.fixture
def photos(new_collection):
    return new_collection()


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("MORELIKE_TEST_DATA")):
        pytest.skip("MORELIKE_TEST_DATA does not name a folder of real photos")
    return Path(folder)
