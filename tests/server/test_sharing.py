"""What one caller may take of a server and its Redis."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest

import morelike
from morelike.storage.feature_versions import FeatureVersionFeed
from morelike.storage.rankings import Rankings
from morelike.v1.images_pb2 import AddImageRequest
from morelike.v1.images_pb2_grpc import ImageServiceStub
from support.pictures import picture
from support.processes import Service, eventually

VECTORS = np.random.default_rng(0).normal(size=(300, 4))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("small"), "--max-session-mib", 2) as service:
        yield service


@pytest.fixture
def client(small):
    with morelike.Client(small.address) as client:
        yield client
        for info in client.collections():
            client.delete_collection(info.name)


def filled(client, name):
    vectors = client.create_collection(name, "vectors")
    vectors.add_many((str(n), vector) for n, vector in enumerate(VECTORS))
    return vectors


def test_sessions_are_bounded_in_bytes_and_give_their_room_back(client, small):
    vectors, other = filled(client, "one"), filled(client, "other")
    session = vectors.query(image_id="0")
    session.feedback(map(str, range(150)), map(str, range(150, 300)))
    concept = session.save("large")
    reopened = [concept.reopen(), concept.reopen(ttl=3)]
    assert len(reopened[0].info().irrelevant) == 150
    with pytest.raises(morelike.LimitError, match="2 MiB"):
        concept.reopen()
    redis = small.storage().database.redis
    stored = sum(redis.memory_usage(key, 0) for key in redis.keys("*:session:[0-9a-f][0-9a-f]*"))
    assert stored < 1.25 * 2 * 2**20
    other.query(image_id="0")

    def has_room():
        with contextlib.suppress(morelike.LimitError):
            return concept.reopen()

    eventually(has_room)
    assert not has_room()
    session.delete()
    assert has_room()


def test_repeating_a_page_token_stores_nothing_more(client, small):
    session = filled(client, "paged").query(image_id="0")
    token = session.page(10).next_token
    pages = {tuple(hit.id for hit in session.page(10, token).hits) for _ in range(20)}
    assert len(pages) == len(small.storage().database.redis.keys("*:ranking:*")) == 1


def test_the_oldest_page_orders_of_a_key_make_room_for_its_newest(client, small):
    client.create_collection("paged", "vectors")
    storage = small.storage()
    collection_uid = storage.collections.get("paged").collection_uid
    ours, theirs = (
        Rankings(storage.database, collection_uid, key, 50_000) for key in ("us", "them")
    )
    block = [(f"{n:010}", 0.5) for n in range(1000)]
    theirs.extend("theirs", 0, [block])
    for name in "abcd":
        ours.extend(name, 0, [block])
    assert [ours.block(name, 0)[1] for name in "abcd"] == [0, 0, 1, 1]
    ours.extend("long", 0, [block] * 4)
    assert (ours.block("long", 0)[1], theirs.block("theirs", 0)[1]) == (4, 1)


def test_equal_hits_come_in_the_order_of_their_ids_whatever_the_limit(client):
    vectors = client.create_collection("equal", "vectors")
    ids = [f"{n:03}" for n in range(60)]
    vectors.add_many((id, VECTORS[0]) for id in np.random.default_rng(1).permutation(ids).tolist())
    session = vectors.query(VECTORS[0] + 0.1)
    for limit in (1, 7, 30, 60):
        assert [hit.id for hit in vectors.search(VECTORS[0] + 0.1, limit=limit)] == ids[:limit]
        assert [hit.id for hit in session.results(limit, group_by="none")] == ids[:limit]


def test_empty_collections_are_neither_fitted_nor_polled(client, small):
    for n in range(50):
        client.create_collection(f"empty-{n}", "vectors")
    busy, storage = client.create_collection("busy", "vectors"), small.storage()
    feed, seen = FeatureVersionFeed(storage.database), []
    for _ in range(2):
        feed.visit(lambda _: None)
    busy.add("a", VECTORS[0])
    feed.visit(lambda feature_version: seen.append(feature_version.record.name))
    assert "busy" in seen
    assert len(seen) <= 2
    small.settle("busy")
    assert len(storage.database.redis.keys("morelike:c:*:fit:*")) == 1
    feature_version = storage.collections.get("empty-7").feature_version
    client.delete_collection("empty-7")
    assert feature_version in feed.visit(lambda _: None)


@pytest.mark.long
def test_many_large_uploads_stay_within_the_limit_of_memory(client, small):
    photos, upload = client.create_collection("large", "codewords"), bytes(60 * 2**20)
    server = psutil.Process(small.process.pid)
    photos.search(picture(1))  # The preset's libraries load now, and are no part of an upload.
    eventually(lambda: server.cpu_percent(0.5) < 10)
    before, peak = server.memory_info().rss, 0
    with ThreadPoolExecutor(16) as pool:
        calls = [pool.submit(photos.add, str(n), upload) for n in range(16)]
        while not all(call.done() for call in calls):
            peak = max(peak, server.memory_info().rss)
    assert all(isinstance(call.exception(), morelike.NotAPictureError) for call in calls)
    assert peak - before < 512 * 2**20


def test_a_request_that_claims_to_be_small_must_be(client, small):
    client.create_collection("large", "codewords")
    request = AddImageRequest(collection="collections/large", picture=bytes(2 * 2**20))
    with grpc.insecure_channel(small.address) as channel, pytest.raises(grpc.RpcError) as refusal:
        ImageServiceStub(channel).AddImage(request, metadata=[("x-small-request", "1")])
    assert "is over 1 MiB" in refusal.value.details()
