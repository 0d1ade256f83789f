import pytest

from morelike import InvalidArgumentError
from morelike.cli.cells import typed_column
from morelike.cli.folders import by_id
from morelike.cli.manifests import read_manifest

EXPECTED = [
    ("007", "a.jpg", {"shop": "Café", "price": 1299.5, "new": True, "zip": "01234"}),
    ("sub/b.jpg", "sub/b.jpg", {"shop": "x;y", "price": 8, "zip": "99999"}),
]


def read(tmp_path, name, data, decimal=None):
    (manifest := tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    found = by_id(read_manifest(manifest, decimal)).values()
    return [(f.id, f.path.relative_to(tmp_path).as_posix(), f.metadata) for f in found]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (
            "m.csv",
            "id,path,shop,price,new,zip\n007,a.jpg,Café,1299.5,true,01234\n,sub/b.jpg,x;y,8,,99999",
        ),
        (
            "m.CSV",
            "sep=;\r\nID;File;shop;price;new;zip;\r\n007;a.jpg;Café;1.299,50;TRUE;01234;\r\n"
            ';;;;;;\r\n;sub\\b.jpg;"x;y";8;;99999;\r\n'.encode("cp1252"),
        ),
        (
            "m.tsv",
            "id\tpath\tshop\tprice\tnew\tzip\n007\ta.jpg\tCafé\t1,299.50\tTrue\t01234\n"
            "\tsub/b.jpg\tx;y\t8\t\t99999\n".encode("utf-16"),
        ),
        (
            "m.jsonl",
            '\ufeff{"id":"007","path":"a.jpg","shop":"Café","price":1299.5,"new":true,"zip":"01234"}'
            '\r\n\r\n{"path":"sub/b.jpg","metadata":{"shop":"x;y","price":8,"zip":"99999"}}\r\n',
        ),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, name, data):
    assert read(tmp_path, name, data) == EXPECTED


def test_a_header_can_set_a_type(tmp_path):
    [(_, _, metadata)] = read(tmp_path, "m.csv", "path,sku:text,tags:list,a:b\na,12,x; y,1")
    assert metadata == {"sku": "12", "tags": ["x", "y"], "a:b": 1}


def test_an_ambiguous_number_needs_its_decimal_mark(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"'1\.234' in column 'n'.*--decimal"):
        read(tmp_path, "m.csv", "path;n\na;1.234")
    values = [read(tmp_path, "m.csv", "path;n\na;1.234", mark)[0][2]["n"] for mark in ".,"]
    assert values == [1.234, 1234]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("m.csv", "name,shop\na,b", "a column named path"),
        ("m.csv", "path,id\na,1\nb,1", "line 3 and .* line 2 would both get"),
        ("m.csv", "path,shop\n,eu", "line 2 has no path"),
        ("m.csv", "path,n,n\na,1,2", "repeats the name"),
        ("m.csv", "path,n:number\na,many", "'many' in column 'n'"),
        ("m.jsonl", '{"path": "a"}\n[1]', "line 2 is not one JSON object"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, name, data, message):
    with pytest.raises(InvalidArgumentError, match=message):
        read(tmp_path, name, data)


@pytest.mark.parametrize("missing", ["n/a", "NaN", "#DIV/0!", "#N/A", "-"])
def test_a_missing_number_does_not_turn_its_column_into_text(missing):
    assert typed_column("price", "", ["9.5", missing, "12"], ",", None) == [9.5, None, 12]
    assert typed_column("shop", "", ["eu", missing], ",", None) == ["eu", missing]


def test_a_stray_word_among_numbers_is_named():
    with pytest.raises(InvalidArgumentError, match=r"'about 9' in column 'price'.*'price:text'"):
        typed_column("price", "", ["1", "about 9", "12"], ",", None)
