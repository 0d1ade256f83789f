"""Clients that share no code with ours."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support.pictures import picture
from support.servers import program

pytestmark = pytest.mark.long
HERE = Path(__file__).parent
BEFORE_AND_AFTER = [["0", "2", "1"], ["0", "1"]]


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_grpcurl_by_reflection(service):
    def call(method, **request):
        command = program("grpcurl"), "-plaintext", "-d", "@", service.address
        return json.loads(output(*command, f"morelike.v1.{method}", input=json.dumps(request)))

    collection = call("CollectionService/CreateCollection", collection_id="curl")["collection"]
    name = collection["name"]
    for n in range(3):
        data = base64.b64encode(picture(n)).decode()
        call("ImageService/AddImage", collection=name, image_id=str(n), picture=data)
    started = call("RetrievalService/Query", collection=name, examples=[{"image_id": "0"}])
    session = started["round"]["session"]["name"]
    round = call("RetrievalService/GiveFeedback", session=session, irrelevant_ids=["1"])["round"]
    call("ImageService/RemoveImages", collection=name, image_ids=["2"])
    page = call("RetrievalService/ListResults", session=session)
    assert [[hit["image_id"] for hit in x["results"]] for x in (round, page)] == BEFORE_AND_AFTER


def test_node_from_the_proto_files(service, tmp_path):
    packages = "@grpc/grpc-js@1", "@grpc/proto-loader@0.8"
    output(program("npm"), "install", "--no-audit", "--prefix", tmp_path, *packages)
    paths = [tmp_path / f"{n}.png" for n in range(3)]
    for n, path in enumerate(paths):
        path.write_bytes(picture(n))
    script = shutil.copy(HERE / "client.js", tmp_path)
    printed = output(program("node"), script, HERE.parents[1] / "proto", service.address, *paths)
    assert json.loads(printed) == BEFORE_AND_AFTER
