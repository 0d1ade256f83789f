"""`morelike serve` as a process among others."""

import ipaddress
import re
import shutil
import signal
import subprocess
import sys

import grpc
import psutil
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

import morelike
from morelike.storage.collections import new_record
from morelike.storage.database.connection import FORMAT_VERSION
from morelike.storage.database.scripts import FIT_VERSION
from morelike.v1 import images_pb2, images_pb2_grpc
from support.pictures import picture
from support.processes import Program, Service, eventually, is_gone
from support.records import image_encoder


def test_health_reflection_and_error_details(service):
    with grpc.insecure_channel(service.address) as channel:
        status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
        assert status == health_pb2.HealthCheckResponse.SERVING
        assert (
            "morelike.v1.ImageService" in ProtoReflectionDescriptorDatabase(channel).get_services()
        )
        request = images_pb2.GetImageRequest(collection="x" * 100_000)
        with pytest.raises(grpc.RpcError) as raised:
            images_pb2_grpc.ImageServiceStub(channel).GetImage(request)
    info = ErrorInfo()
    rpc_status.from_call(raised.value).details[0].Unpack(info)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert (info.domain, info.reason) == ("morelike", "INVALID_ARGUMENT")


def test_metrics_cover_calls_queue_ingestion_and_learning(service, photos):
    photos.add("a", picture(1))
    photos.query(image_id="a").results()
    text = service.metrics()
    for line in (
        'morelike_rpcs_total{code="OK",method="AddImage"} [1-9]',
        'morelike_ingested_images_total{outcome="ready"} [1-9]',
        'morelike_learning_seconds_count{preset="default"} [1-9]',
        f'morelike_images{{collection="{photos.name}",state="ready"}} 1',
        "morelike_queue_oldest_seconds 0",
    ):
        assert re.search(line, text)


def test_it_listens_on_loopback_alone_and_shares_no_port(service, tmp_path):
    processes = [psutil.Process(service.process.pid), *service.family()]
    sockets = [s for p in processes for s in p.net_connections() if s.status == "LISTEN"]
    assert [s.laddr.ip.removeprefix("::ffff:") for s in sockets] == ["127.0.0.1"] * 3
    arguments = ["serve", "--data", tmp_path / "data", "--port", service.address.partition(":")[2]]
    second = Program("morelike", arguments, tmp_path / "log")
    assert second.process.wait(120) == 1
    assert "in use" in second.log.read_text()


def test_replicas_agree_and_share_sessions(service, new_collection, tmp_path):
    here = new_collection("codewords")
    with service.replica(tmp_path) as replica, morelike.Client(replica.address) as client:
        there = client.collection(here.name)
        for n in range(12):
            here.add(str(n), picture(n))
            assert len(there.search(image_id=str(n))) == n
        session = here.query(image_id="0")
        round = session.feedback("1", "2", limit=5)
        moved = client.session(session.name)
        paged = [*round.results, *moved.page(20, round.next_token).hits]
        assert [hit.id for hit in paged] == [hit.id for hit in session.results()]
        here.remove("3")
        assert "3" not in [hit.id for hit in moved.results()]


@pytest.mark.long
def test_its_parts_come_back_and_so_does_its_data(tmp_path):
    deep = tmp_path / ("a long folder name, with ? and % " * 3)
    with Service(deep, "--lease-seconds", 1) as service:
        client = morelike.Client(service.address, retry_seconds=60)
        photos = client.create_collection("photos", "codewords")
        photos.add("0", picture(0))
        session = photos.query(image_id="0")
        for n, word in enumerate(("-server", "morelike_worker"), 1):
            photos.add(str(n), picture(n), wait=False)
            part = service.family(word)[0]
            part.kill()
            eventually(lambda part=part: is_gone(part) and photos.info().queued == 0)
        expected = session.feedback("1", "2").results
        assert len(expected) == 3
        assert service.stop() == 0
        backup = shutil.copytree(service.data / "redis", tmp_path / "backup")
        service.start()
        assert session.results() == expected
        photos.add("after the backup", picture(3))
        photos.remove("0")
        assert len(session.results()) == 3
        service.stop(signal.SIGINT)

        # The snapshot is now newer than Redis, and Redis goes on to as many changes of its own.
        shutil.rmtree(service.data / "redis")
        shutil.copytree(backup, service.data / "redis")
        snapshots = shutil.move(service.data / "snapshots", tmp_path / "newer")
        service.start()
        for n in range(3):
            photos.update("1", {"n": n})
        service.stop(signal.SIGKILL)
        shutil.copytree(snapshots, service.data / "snapshots", dirs_exist_ok=True)
        service.start()
        assert [hit.id for hit in session.results()] == [hit.id for hit in expected]


def test_a_deleted_fit_is_made_again(service, photos):
    storage = service.storage()
    feature_version = storage.collections.get(photos.name).feature_version
    photos.add_many((str(n), picture(n)) for n in range(4))
    eventually(lambda: storage.fits.drift(feature_version)[:3] == (True, 4, 0))
    before = photos.search(image_id="0")
    storage.database.call("DEL", f"{storage.database.prefix(feature_version)}fit:{FIT_VERSION}")
    assert photos.search(image_id="0") == before
    eventually(lambda: storage.fits.name(feature_version))
    assert photos.search(image_id="0") == before


def test_another_extractor_or_format_is_refused(service, client):
    storage = service.storage()
    storage.collections.create(new_record("foreign", "codewords", "another fingerprint"), 0, "")
    foreign = client.collection("foreign")
    for call in (lambda: foreign.add("a", picture(1)), lambda: foreign.search(picture(1))):
        with pytest.raises(morelike.FailedPreconditionError, match="another version"):
            call()
    client.delete_collection("foreign")
    key = storage.database.root() + "format"
    storage.database.call("SET", key, FORMAT_VERSION + 1)
    try:
        with pytest.raises(morelike.FailedPreconditionError, match=f"format {FORMAT_VERSION + 1}"):
            storage.database.check_format()
    finally:
        storage.database.call("SET", key, FORMAT_VERSION)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_it_opens_no_connection_beyond_its_own_parts(service, tmp_path):
    image_encoder("default")  # With `service`, this has cached the model and the embedded server.
    trace = tmp_path / "trace"
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    launcher = ["strace", "-D", "-f", "--seccomp-bpf", "-qq", "-s", "0", "-e", calls, "-o", trace]
    # OpenVINO holds its telemetry back where it sees CI, which would hide it from this test.
    traced = Service(tmp_path, launcher=launcher, env={"CI": "false"})
    with traced, morelike.Client(traced.address) as client:
        photos = client.create_collection("photos")
        photos.add_many((str(n), picture(n)) for n in range(3))
        assert len(photos.query(picture(9)).feedback("0", "1").results) == 3
        traced.metrics()
    text = trace.read_text()
    assert "redis.sock" in text
    found = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text)
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in found)
    assert "htons(53)" not in text


def test_importing_the_client_and_the_cli_loads_no_numeric_library():
    program = "import sys, morelike, morelike.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"numpy", "PIL", "faiss", "numba", "openvino", "redis"}.isdisjoint(loaded)
