"""Jobs, against a service with no worker of its own."""

import signal

import msgspec
import pytest

import morelike
from morelike.storage.blobs import rendition_key
from support.cluster import service_on
from support.pictures import picture
from support.processes import cli, eventually
from support.records import image_encoder

# Makes the real PNG decoder crash or hang on files of certain widths.
TRAP = """
import os, signal, time
import pyvips

load = pyvips.Image.pngload_buffer

def trapped(*arguments, **options):
    image = load(*arguments, **options)
    if image.width == 111:
        os.kill(os.getpid(), signal.SIGSEGV)
    if image.width == 112:
        time.sleep(600)
    return image

pyvips.Image.pngload_buffer = trapped
"""


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with service_on(tmp_path_factory.mktemp("idle"), "--no-worker") as service:
        yield service


@pytest.fixture
def storage(idle):
    return idle.storage()


@pytest.fixture
def queued(idle, storage):
    with morelike.Client(idle.address) as client:
        yield client.create_collection("queued", "codewords")
        client.delete_collection("queued")
    assert storage.jobs.backlog().jobs == 0


def claim(storage):
    [job] = eventually(lambda: storage.jobs.claim("test", 0.05))
    return job


def commit(storage, job, seed):
    storage.blobs.put(rendition_key(job.collection_uid, job.version), b"preview %d" % seed)
    feature_version = storage.collections.get("queued").feature_version
    storage.jobs.commit(job, feature_version, image_encoder("codewords")(picture(seed)), 1, 1, 0)


def test_a_late_commit_neither_beats_a_later_add_nor_undoes_a_removal(queued, storage, idle):
    for seed in (1, 2):
        assert queued.add("a", picture(seed), {"v": seed}, wait=False).state == "queued"
    with pytest.raises(morelike.FailedPreconditionError, match="queued"):
        queued.query(image_id="a")
    assert "morelike_queue_jobs 2.0" in idle.metrics()
    first, second = claim(storage), claim(storage)
    commit(storage, second, 2)
    commit(storage, first, 1)
    commit(storage, second, 2)
    assert (queued.preview("a"), queued.get("a").metadata) == (b"preview 2", {"v": 2})
    queued.add("a", picture(3), wait=False)
    third = claim(storage)
    queued.remove("a")
    commit(storage, third, 3)
    assert (queued.search(picture(3)), list(queued.images()), idle.blobs()) == ([], [], [])


def test_a_queued_add_survives_a_later_one_that_fails(queued, storage):
    queued.add("a", picture(1), {"v": 1}, wait=False)
    queued.add("a", picture(2), {"v": 2}, wait=False)
    queued.update("a", {"later": True})
    first, second = claim(storage), claim(storage)
    storage.jobs.fail(second, morelike.BadPictureError("no good"))
    commit(storage, first, 1)
    image = queued.get("a")
    assert (image.state, image.error, image.searchable) == ("failed", "no good", True)
    assert image.metadata == {"v": 1, "later": True}


def test_a_dead_workers_job_is_taken_over_and_a_hopeless_one_given_up(
    queued, storage, idle, tmp_path
):
    queued.add("hopeless", picture(1), wait=False)
    claim(storage)
    for _ in range(5):
        assert len(storage.jobs.take_over("test", 0)) == 1
    queued.add("abandoned", picture(2), wait=False)
    claim(storage)
    with idle.worker(tmp_path / "log", "--lease-seconds", 0.5):
        eventually(lambda: queued.info().queued == 0)
    assert queued.get("abandoned").state == "ready"
    assert "5 workers died" in queued.get("hopeless").error


@pytest.mark.long
def test_a_crash_or_a_hang_costs_one_picture(queued, idle, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(TRAP)
    arguments = "--processes", 1, "--decode-seconds", 3
    with idle.worker(tmp_path / "log", *arguments, env={"PYTHONPATH": str(tmp_path)}) as worker:
        report = queued.add_many((str(w), picture(1, size=(w, 90))) for w in (111, 112, 113))
        assert "crashed the decoder" in str(report.failed["111"])
        assert "more than 3 seconds" in str(report.failed["112"])
        assert report.added == ["113"]
        for decoder in worker.family("decoder_main"):
            decoder.send_signal(signal.SIGKILL)
        assert queued.add("innocent", picture(2)).state == "ready"


def test_waiting_with_no_worker_runs_out_but_the_add_stands(queued, storage, idle):
    with morelike.Client(idle.address, timeout=2) as hasty, pytest.raises(morelike.DeadlineError):
        hasty.collection("queued").add("a", picture(1))
    commit(storage, claim(storage), 1)
    assert queued.get("a").state == "ready"


def set_record(storage, name, **changes):
    """Make a collection look as if a later release had created it."""
    record = storage.collections.get(name)
    encoded = msgspec.json.encode(msgspec.structs.replace(record, **changes))
    storage.database.call(
        "HSET", storage.database.prefix(record.feature_version) + "state", "record", encoded
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"preset": "later"}, "does not know preset 'later'"), ({"fingerprint": "x"}, "version")],
)
def test_a_job_that_a_worker_cannot_do_waits_for_one_that_can(
    queued, storage, idle, tmp_path, change, reason
):
    queued.add("a", picture(1), wait=False)
    set_record(storage, "queued", **change)
    with idle.worker(tmp_path / "log"):
        assert reason in eventually(lambda: queued.info().waiting_reason)
        assert (queued.get("a").state, len(idle.blobs())) == ("queued", 1)
        assert "morelike_queue_set_aside_jobs 1.0" in idle.metrics()
        assert reason in cli("status", "--address", idle.address)
        set_record(storage, "queued")
        eventually(lambda: queued.get("a").state == "ready")
    assert not queued.info().waiting_reason


@pytest.mark.long
def test_a_worker_without_a_model_serves_the_other_collections(queued, idle, tmp_path):
    bare = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    with morelike.Client(idle.address) as client:
        modelled = client.create_collection("modelled")
        modelled.add_many(((str(n), picture(n)) for n in range(5)), wait=False)
        with idle.worker(tmp_path / "bare.log", "--processes", 1, env=bare):
            assert queued.add("a", picture(1)).state == "ready"
            eventually(lambda: "is not cached" in modelled.info().waiting_reason)
            with idle.worker(tmp_path / "whole.log", "--processes", 1):
                eventually(lambda: modelled.info().ready == 5)
        client.delete_collection("modelled")


def test_removal_by_filter_takes_what_searches_show_and_spares_a_replacement_that_differs(
    queued, storage
):
    for id, shop in (("leaves", "eu"), ("enters", "us"), ("stays", "eu")):
        queued.add(id, picture(1), {"shop": shop}, wait=False)
        commit(storage, claim(storage), 1)
    for id, metadata in (("leaves", {"shop": "us"}), ("enters", {"shop": "eu"}), ("stays", None)):
        queued.add(id, picture(2), metadata, wait=False)
    assert queued.remove(where={"shop": "eu"}) == 3
    assert queued.search(picture(1)) == []
    for _ in range(3):
        commit(storage, claim(storage), 2)
    assert [(hit.id, hit.metadata) for hit in queued.search(picture(2))] == [
        ("leaves", {"shop": "us"})
    ]
