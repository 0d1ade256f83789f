"""Backups, orphans and re-extraction."""

import os
import threading
import zipfile

import numpy as np
import pytest

import morelike
from support.pictures import picture, undecodable_png
from support.processes import Service, cli, eventually


def contents(client):
    found = {}
    for info in client.collections():
        photos = client.collection(info.name)
        sessions = list(photos.sessions())
        found[info.name] = {
            "info": info,
            "images": list(photos.images()),
            "previews": [photos.preview(i.id) for i in photos.images() if i.width],
            "sessions": sessions,
            "results": [client.session(session.name).results(None) for session in sessions],
            "concepts": [(c, photos.concept(c.name).search()) for c in photos.concepts()],
        }
    return found


def test_a_live_backup_restores_the_same_images_sessions_and_results(tmp_path):
    file = tmp_path / "backup.zip"
    with Service(tmp_path / "old") as old, morelike.Client(old.address) as client:
        photos = client.create_collection("photos")
        photos.add_many((f"é/{n}", picture(n), {"n": n}) for n in range(8))
        photos.add_many([("é/7", undecodable_png()), ("bad", undecodable_png())])
        session = photos.query(picture(50), user="u")
        session.feedback("é/1", ["é/2", "é/3"], boxes={"é/4": (0, 0, 0.5, 0.5)})
        session.save("idea")
        photos.remove("é/3")
        client.create_collection("own", "vectors").add("v", np.arange(5))
        old.settle("photos", "own")
        expected = contents(client)

        busy, done = client.create_collection("zz-busy", "codewords"), threading.Event()
        busy.add_many((str(n), picture(n)) for n in range(10))

        def churn():
            for n in iter(lambda: done.is_set() or np.random.randint(100), True):
                busy.add(str(n % 10), picture(n), wait=False)

        old.family("morelike_worker")[0].suspend()
        busy.add("queued", picture(60), {"late": True}, wait=False)
        (writer := threading.Thread(target=churn)).start()
        assert cli("backup", file, "--data", old.data, "--json")["collections"] == 3
        done.set()
        writer.join()
        old.family("morelike_worker")[0].resume()
        assert "exists" in cli("restore", file, "--data", old.data, status=1)
    assert file.stat().st_mode & 0o077 == 0

    data, whole = tmp_path / "new" / "data", file.read_bytes()
    place = zipfile.ZipFile(file).infolist()[2].header_offset + 5000
    (damaged := tmp_path / "damaged").write_bytes(whole[:place] + b"??" + whole[place + 2 :])
    assert "nothing was restored" in cli("restore", damaged, "--data", data, status=1)
    assert not list(data.glob("blobs/*"))
    cli("restore", file, "--data", data)
    with Service(data.parent) as new, morelike.Client(new.address) as client:
        busy = client.collection("zz-busy")
        eventually(lambda: not busy.info().queued)
        assert (busy.info().ready, busy.get("queued").metadata) == (11, {"late": True})
        client.delete_collection("zz-busy")
        assert contents(client) == expected


def test_check_removes_old_orphans_and_spares_all_else(service, new_collection):
    photos = new_collection("codewords")
    kept, lost = (photos.add(id, picture(n)).version for n, id in enumerate(["kept", "lost"]))
    folder = service.data / "blobs" / service.state().collections.get(photos.name).generation
    (foreign := folder.with_name("0" * 16)).mkdir()
    old, in_flight, theirs = folder / "old.jpg", folder / "new.original", foreign / "a.jpg"
    for path in (old, in_flight, theirs):
        path.write_bytes(b"x")
    for path in (old, theirs, folder / f"{kept}.jpg"):
        os.utime(path, (1, 1))
    assert "1 orphaned blobs found" in cli("check", "--data", service.data)
    (folder / f"{lost}.jpg").unlink()
    found = cli("check", "--remove", "--data", service.data, "--json", status=1)
    assert (found["missing"], found["unknown"]) == ([[photos.name, "lost"]], [foreign.name])
    assert [path.exists() for path in (old, in_flight, theirs)] == [False, True, True]
    assert photos.preview("kept")
    photos.remove("lost")
    cli("check", "--remove", "--unknown", "--data", service.data)
    assert not theirs.exists()


def test_a_collection_serves_and_changes_while_it_is_reextracted(service, new_collection):
    photos = new_collection("codewords")
    expected = {str(n): n for n in range(12)}
    photos.add_many((id, picture(n), {"n": n}) for id, n in expected.items())
    session, uploaded = photos.query(image_id="0"), photos.query(picture(70))
    session.feedback("1", "2")
    uploaded.feedback("3")
    concept = session.save("idea")
    with pytest.raises(morelike.FailedPreconditionError, match="drop-labels"):
        photos.reextract("default")
    assert photos.reextract("multimodal", drop_labels=True).next_preset == "multimodal"
    assert photos.reextract("codewords").next_preset == ""

    with concept.watch(include_clean=True) as watch:
        photos.reextract("default", drop_labels=True)
        photos.remove("11")
        del expected["11"]
        for step in range(100, 10_000):
            is_over = photos.info().preset == "default"
            expected[id := str(4 + step % 5)] = step
            photos.add(id, picture(step), {"n": step})
            assert {hit.id: hit.metadata["n"] for hit in session.results(None)} == expected
            if is_over:
                break
        version = photos.get(id).version
        assert next(event for event in watch if event.image_version == version).id == id
    for id, n in expected.items():
        assert photos.search(picture(n))[0].id == id
    assert (session.info().relevant, uploaded.info().relevant) == (["0", "1"], ["3"])
    assert "summary" in {kernel.pool for kernel in concept.reopen().explain().kernels}
    where = "--address", service.address
    assert "preset codewords" in cli("reextract", photos.name, "--preset", "codewords", *where)
    generation = service.state().collections.get(photos.name).generation
    redis = service.state().database.redis
    eventually(lambda: len(redis.keys(f"morelike:c:{generation}:*:features")) == 1)
