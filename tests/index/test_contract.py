"""What every index must do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morelike.core.filters import AllOf, AnyOf, Compare, Contains, Exists, Not, OneOf, parse_where
from morelike.core.metadata import encode_metadata
from morelike.index.codes import Codec
from morelike.index.in_process import FaissIndex, Segments
from morelike.index.milvus import Milvus
from morelike.replica.fields import Fields
from support.milvus import MilvusLite

SIZE, WIDTH = 300, 32
VECTORS = np.random.default_rng(0).standard_normal((SIZE, WIDTH), np.float32)
IDS = ["position", '"] or true or ["', "é\\'\n", "x" * 1024, *map(str, range(4, SIZE))]
NUMBERS = [0, 1, 1.0, -2.5, 7, 1e-7, 1e22, 2**60, 2**60 + 1]
TEXTS = [
    "",
    "red",
    'a"b',
    "2026-01-01",
    "2026-01-01T01:00+01:00",
    "2026-03-01T00:00:00.5Z",
    "2026-02",
]
SCALARS = [*NUMBERS, *TEXTS, True, False]
FIELDS = ["a", 'b"]', "$id"]


def some_metadata(n):
    random = np.random.default_rng(n)
    values = [SCALARS[each] for each in random.integers(len(SCALARS), size=4)]
    drawn = {"a": values[0], 'b"]': values[1 : random.integers(1, 5)]}
    return {"n": n} | {field: value for field, value in drawn.items() if random.random() < 0.8}


METADATA = list(map(some_metadata, range(SIZE)))
METADATA[5] |= {f"f{n}": 1 for n in range(1500)}
FILTERED = Fields(IDS, list(map(encode_metadata, METADATA)))


def passing(where):
    return FILTERED.passing(where, SIZE) if where else np.ones(SIZE, bool)


@pytest.fixture(scope="module", params=["faiss", "milvus"])
def index(request, tmp_path_factory):
    if request.param == "faiss":
        codec = Codec(np.zeros(WIDTH), np.eye(WIDTH, dtype=np.float32))
        yield FaissIndex(codec, Segments().extended(codec.encode(VECTORS)), IDS, passing)
        return
    with MilvusLite(tmp_path_factory.mktemp("milvus")) as server:
        index = Milvus(server.url).index("uid:1")
        assert index.position() is None
        index.reset(WIDTH)
        index.put([*IDS, "gone"], -VECTORS[[*range(SIZE), 0]], [{"n": 0}] * (SIZE + 1))
        index.put(IDS, VECTORS, METADATA)
        index.remove(["gone", "never there"])
        assert index.position() is None
        index.reached("7-1", WIDTH)
        assert index.position() == "7-1"
        index.seal()  # From here on Milvus searches a graph, and no longer every row.
        yield index


def test_it_finds_the_largest_products_best_first(index):
    for row in range(8):
        found = index.best(VECTORS[row], 30, None)
        exact = [IDS[n] for n in np.argsort(-VECTORS @ VECTORS[row])[:15]]
        assert (len(found), found[0]) == (30, IDS[row])
        assert set(exact) <= set(found)


def test_it_gives_each_image_once_when_asked_for_more(index):
    assert sorted(index.best(VECTORS[0], 2 * SIZE, None)) == sorted(IDS)


@pytest.mark.parametrize(
    "where",
    [
        {"n": {"$gt": 99.5, "$lt": 120.5}},
        {"a": 1},
        {"a": "2026-01-01T00:00Z"},
        {"a": {"$exists": False}, "n": {"$nin": [1, 2]}},
        {'b"]': {"$contains": True}},
        {"$or": [{"$id": IDS[1]}, {"$not": {"n": {"$lt": 290.5}}}]},
    ],
)
def test_images_that_fail_a_filter_take_no_place(index, where):
    where = parse_where(where)
    found = set(index.best(VECTORS[0], SIZE, where)) - {IDS[5]}
    assert found == {IDS[n] for n in np.flatnonzero(passing(where))} - {IDS[5]} != set()


fields, scalars = st.sampled_from(FIELDS), st.sampled_from(SCALARS)
comparisons = st.sampled_from(["gt", "gte", "lt", "lte"])
conditions = st.one_of(
    st.builds(OneOf, fields, st.lists(scalars, max_size=3).map(tuple)),
    st.builds(Contains, fields, scalars),
    st.builds(Compare, fields, comparisons, st.sampled_from(NUMBERS + TEXTS)),
    st.builds(Exists, fields),
    st.just(OneOf("f1400", (1,))),
)


def combined(inner):
    parts = st.lists(inner, max_size=3).map(tuple)
    return st.one_of(st.builds(Not, inner), st.builds(AllOf, parts), st.builds(AnyOf, parts))


@settings(max_examples=120)
@given(st.recursive(conditions, combined, max_leaves=4))
def test_no_image_that_passes_a_filter_is_left_out(index, where):
    found = index.best(VECTORS[0], SIZE, where)
    assert set(found) >= {IDS[n] for n in np.flatnonzero(passing(where))}
