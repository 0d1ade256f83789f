"""What each release stored still opens. tools/fixtures.py writes the fixtures."""

import json
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from morelike import Client
from morelike.presets import load_preset
from morelike.replica.snapshot import FORMAT_VERSION, load_snapshot
from morelike.server.keys import Keyring
from morelike.storage.database.scripts import FIT_VERSION
from support.pictures import picture
from support.processes import Service, cli, eventually

OLDEST, *BETWEEN, NEWEST = sorted(Path(__file__).parents[1].glob("fixtures/*"))
pytestmark = pytest.mark.parametrize(
    "stored",
    [OLDEST, *(pytest.param(path, marks=pytest.mark.long) for path in BETWEEN), NEWEST],
    ids=lambda path: path.name,
)


def unpack(stored, data):
    shutil.unpack_archive(stored / "data.tar.gz", data, filter="data")


def restore(stored, data):
    cli("restore", stored / "backup.zip", "--data", data)


@pytest.mark.parametrize("put_back", [unpack, restore])
def test_a_data_folder_and_a_backup_open_whole(tmp_path, stored, put_back):
    put_back(stored, tmp_path / "data")
    with Service(tmp_path) as service, Client(service.address) as client:
        eventually(lambda: client.collection("default").get("queued").searchable)
        for name in ("default", "codewords"):
            photos = client.collection(name)
            assert photos.get("é/2").metadata == {"n": 2, "tags": ["a", 1.5]}
            assert photos.get("bad").state == "failed"
            assert photos.preview("é/0").startswith(b"\xff\xd8")
            assert photos.search(picture(2))[0].id == "é/2"
            unseen = {hit.id for hit in photos.feed("u").results()} - {"queued"}
            assert unseen == ({"é/0", "é/1", "é/2"} if stored.name == "1" else {"é/2"})
            [info] = photos.sessions("u")
            assert (info.relevant, info.irrelevant) == (["é/1"], ["é/2", "é/3"])
            copy = photos.import_concept("copy", stored / f"{name}.concept")
            assert copy.info().threshold == photos.concept("idea").info().threshold == 0.25
            for hits in (client.session(info.name).results(), copy.search()):
                ids = [hit.id for hit in hits if hit.id != "queued"]
                assert sorted(ids) == ["é/0", "é/1", "é/2"]
                assert ids.index("é/1") < ids.index("é/2")
        assert client.collection("vectors").search(np.eye(3)[1])[0].id == "1"
        keys = partial(service.storage().database.call, "KEYS", "*:fit:*")
        eventually(lambda: {int(key.split(b":")[-1]) for key in keys()} == {FIT_VERSION})


def test_a_snapshot_opens_unless_it_is_of_an_older_version(tmp_path, stored):
    unpack(stored, tmp_path)
    [path] = tmp_path.glob("snapshots/*")
    with zipfile.ZipFile(path) as file:
        is_current = json.loads(file.read("header.json"))["version"] == FORMAT_VERSION
    loaded = load_snapshot(path, load_preset("codewords"))
    ids = loaded and sorted(loaded[0].view.source.ids)
    assert ids == (["é/0", "é/1", "é/2"] if is_current else None)


def test_keys_open(stored):
    secret = json.loads((stored / "secret.json").read_text())["secret"]
    assert Keyring(stored / "keys.json").identify(f"Bearer {secret}").name == "ci"
