"""Vectors in bulk, through the client and from files."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import morelike
from morelike.tables import unit
from support.pictures import picture
from support.processes import cli

MATRIX = np.random.default_rng(0).normal(size=(2100, 48)).astype(np.float32)
IDS = [f"é/{n}" for n in range(len(MATRIX))]


@pytest.fixture
def own(new_collection):
    return new_collection("vectors")


@pytest.fixture
def run(own, service):
    return lambda *words, **options: cli(
        *words, "--address", service.address, "--collection", own.name, **options
    )


def cosines(found, given):
    return (found * unit(np.asarray(given, np.float32))).sum(axis=1)


def test_vectors_go_in_and_come_back(own):
    own.add_vectors(IDS, MATRIX, ({"n": n} for n in range(len(IDS))))
    assert own.info().ready == len(IDS)
    assert cosines(own.vectors(IDS[::-1]), MATRIX[::-1]).min() > 0.999
    assert own.search(MATRIX[1500], rank="cosine")[0].id == IDS[1500]

    own.add_vectors([IDS[7], IDS[7]], MATRIX[:2].tolist())
    assert cosines(own.vectors(IDS[7]), MATRIX[1:2]) > 0.999
    assert own.get(IDS[7]).metadata == {"n": 7}
    assert own.info().ready == len(list(own.images())) == len(IDS)
    with pytest.raises(morelike.NotFoundError, match="absent"):
        own.vectors([IDS[0], "absent"])


@pytest.mark.parametrize("size", [2, 768, 1536])
def test_sparse_and_huge_vectors_come_back_too(own, size):
    matrix = np.array(
        [np.eye(size)[1], np.ones(size), np.full(size, -1e30), np.eye(size)[0] / 1e30]
    )
    own.add_vectors(["a", "b", "c", "d"], matrix)
    assert cosines(own.vectors(["a", "b", "c", "d"]), np.sign(matrix)).min() > 0.999


def test_a_projected_vector_is_not_passed_off_as_the_original(own):
    own.add_vectors(["a"], np.ones((1, 2000)))
    with pytest.raises(morelike.FailedPreconditionError, match="projected"):
        own.vectors("a")


@pytest.mark.parametrize(
    ("ids", "matrix", "cause"),
    [
        (["a", "b"], [[1, 2], [0, 0]], "'b' is all zeros"),
        (["a", "b"], [[1, 2], [1, np.nan]], "value 1 of the vector of image 'b'"),
        (["a", "b"], [[1, 2]], "2 ids, but vectors for 1"),
        (["a", "b"], [[1, 2], [1]], "not one matrix"),
        (["a", "b"], [1, 2], "shape"),
        (["a", ""], [[1, 2], [3, 4]], "image id"),
    ],
)
def test_a_bad_batch_is_refused_whole(own, ids, matrix, cause):
    with pytest.raises(morelike.InvalidArgumentError, match=cause):
        own.add_vectors(ids, matrix)
    assert not own.info().ready


def test_a_preview_goes_with_its_vector(own, service):
    def blobs():
        uid = service.storage().collections.get(own.name).collection_uid
        return list((service.data / "blobs" / uid).glob("*"))

    for _ in range(2):
        image = own.add("a", MATRIX[0], preview=picture(1), request_id="once")
    assert (image.width, image.height, len(blobs())) == (128, 96, 1)
    assert own.preview("a").startswith(b"\xff\xd8")
    for vector, preview in (MATRIX[1], b"no picture"), (MATRIX[1, :5], picture(2)):
        with pytest.raises(morelike.InvalidArgumentError):
            own.add("a", vector, preview=preview)
    assert (own.get("a"), len(blobs())) == (image, 1)
    own.add_vectors(["a"], MATRIX[:1])
    assert (own.get("a").width, blobs()) == (0, [])


def test_a_matrix_is_added_with_its_ids_and_exported(own, run, tmp_path, new_collection, service):
    np.save(tmp_path / "m.npy", MATRIX.astype(">f8"))
    (tmp_path / "ids.txt").write_text("\r\n".join(IDS) + "\r\n\r\n", "utf-8-sig")
    run("add", tmp_path / "m.npy", "--ids", tmp_path / "ids.txt", "--metadata", '{"a": [1, "x"]}')
    assert run("export", tmp_path / "out.parquet", "--json") == {"exported": len(IDS)}

    copy = new_collection("vectors")
    cli("add", tmp_path / "out.parquet", "--address", service.address, "--collection", copy.name)
    assert cosines(copy.vectors(IDS), MATRIX).min() > 0.999
    assert copy.get(IDS[5]).metadata == {"a": [1, "x"]}


@pytest.mark.parametrize("name", ["t.parquet", "T.JSONL"])
def test_a_table_as_other_databases_write_it(own, run, tmp_path, name):
    rows = [
        {"ID": n, "embedding": MATRIX[n].tolist(), "payload": {"k": n}, "shop": shop}
        for n, shop in enumerate(["eu", None, "us"])
    ]
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / name)
    else:
        (tmp_path / name).write_text("\n" + "\r\n\r\n".join(map(json.dumps, rows)), "utf-8-sig")
    assert run("add", tmp_path / name, "--prefix", "p", "--json")["added"] == 3
    assert [image.metadata for image in own.images()][:2] == [{"k": 0, "shop": "eu"}, {"k": 1}]
    assert cosines(own.vectors(["p0", "p1", "p2"]), MATRIX[:3]).min() > 0.999


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.parquet", b"PAR1 cut off", "not a whole Parquet file"),
        ("t.jsonl", b'{"id": 1, "vector": [1, 2]}\n{"id": 2}', "line 2 has no vector"),
        ("t.jsonl", b'{"vector": [1, 2]}', "line 1 has no id"),
        ("t.jsonl", b'{"id": 1, "vector": [1, "x"]}', "not all numbers"),
    ],
)
def test_a_bad_file_names_its_cause(own, run, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in run("add", tmp_path / name, status=1)
    assert not own.info().ready
