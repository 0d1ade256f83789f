import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morelike import InvalidArgumentError
from morelike.core.filters import parse_where
from morelike.core.metadata import encode_metadata
from morelike.store.fields import Fields
from morelike.v1.retrieval_pb2 import Selection
from morelike.wire.metadata import read_filter, write_filter

bounds = st.sampled_from([0, 1, 1.0, 2.5, -3, 2**53, 2**53 + 1, "", "1", "a", "é", "2027-01-02"])
scalars = bounds | st.booleans()
fields = st.sampled_from(["a", "b"])
metadata = st.dictionaries(fields, scalars | st.lists(scalars, max_size=3))
conditions = st.one_of(
    scalars,
    st.dictionaries(st.sampled_from(["$eq", "$ne", "$contains"]), scalars, min_size=1),
    st.dictionaries(st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), bounds, min_size=1),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(scalars, max_size=3), min_size=1),
    st.fixed_dictionaries({"$exists": st.booleans()}),
)
wheres = st.recursive(
    st.dictionaries(fields, conditions),
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3))
    ),
    max_leaves=4,
)


def same(left, right):
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def naive_operator(value, name, operand):
    if name in ("$ne", "$nin"):
        return not naive_operator(value, {"$ne": "$eq", "$nin": "$in"}[name], operand)
    if name == "$exists":
        return (value is not None) == operand
    if name == "$contains":
        return isinstance(value, list) and any(same(item, operand) for item in value)
    if name in ("$eq", "$in"):
        return any(same(value, choice) for choice in (operand if name == "$in" else [operand]))
    comparable = type(value) in ((str,) if isinstance(operand, str) else (int, float))
    return comparable and getattr(operator, name[1:].replace("te", "e"))(value, operand)


def naive(where, values):
    def holds(key, condition):
        if key == "$not":
            return not naive(condition, values)
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(naive(part, values) for part in condition)
        named = condition if isinstance(condition, dict) else {"$eq": condition}
        return all(naive_operator(values.get(key), *entry) for entry in named.items())

    return all(holds(*entry) for entry in where.items())


@settings(max_examples=300)
@given(wheres, st.lists(metadata, max_size=12), st.integers(0, 12))
def test_a_filter_crosses_the_wire_and_agrees_with_a_plain_loop(where, images, earlier):
    message = Selection()
    write_filter(message.filter, parse_where(where))
    received = read_filter(Selection.FromString(message.SerializeToString()))
    columns = Fields([encode_metadata(values) for values in images])
    columns.passing(received, min(earlier, len(images)))
    assert columns.passing(received, len(images)).tolist() == [naive(where, v) for v in images]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"a": [1, 2]}, r"\$in"),
        ({"a": {"gt": 1}}, "unknown operator 'gt'"),
        ({"a": {}}, "empty condition"),
        ({"a": None}, "not a string, number or boolean"),
        ({"a": {"$in": "eu"}}, "takes a list"),
        ({"a": {"$lt": True}}, "number or a string"),
        ({"a": float("nan")}, "finite"),
        ({"$nor": 1}, "marks operators"),
        ({"a": {"$in": list(range(10_001))}}, "10000 listed values"),
        ("shop=eu", "must map fields"),
    ],
)
def test_a_bad_filter_names_its_fault(where, message):
    with pytest.raises(InvalidArgumentError, match=message):
        parse_where(where)
