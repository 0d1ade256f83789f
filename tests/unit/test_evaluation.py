import json

import numpy as np
import pytest
import qdrant_edge as qdrant
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from morelike import InvalidArgumentError
from morelike.cli.main import main
from morelike.core.tables import unit
from morelike.evaluation import baselines, lin_fuh, vlad
from morelike.evaluation.datasets import load_dataset
from morelike.evaluation.gosselin import precisions
from support.pictures import picture


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=20))
def test_average_precision_agrees_with_scikit_learn(pictures):
    scores, relevant = map(np.array, zip((2, True), *pictures, strict=True))
    expected = average_precision_score(relevant, scores)
    assert precisions(scores, relevant).mean() == pytest.approx(expected)


@pytest.mark.parametrize("negatives", [0, 4])
def test_qdrants_rules_agree_with_its_engine(tmp_path, negatives):
    vectors = unit(np.random.default_rng(0).standard_normal((60, 8)))
    labelled, signs = vectors[: 3 + negatives], np.repeat([1, -1], [3, negatives])
    config = qdrant.EdgeConfig(vectors=qdrant.EdgeVectorParams(8, qdrant.Distance.Cosine))
    shard = qdrant.EdgeShard.create(str(tmp_path), config)
    points = [qdrant.Point(n, vector) for n, vector in enumerate(vectors.tolist())]
    shard.update(qdrant.UpdateOperation.upsert_points(points))
    examples = qdrant.RecommendQuery(labelled[:3].tolist(), labelled[3:].tolist())
    mean = labelled[:3].mean(axis=0)
    # The embedded engine leaves this average to its caller.
    averaged = mean + (mean - labelled[3:].mean(axis=0)) if negatives else mean
    for rule, query in (
        (baselines.best_score, qdrant.Query.RecommendBestScore(examples)),
        (baselines.average_vector, qdrant.Query.Nearest(averaged.tolist())),
    ):
        theirs = {hit.id: hit.score for hit in shard.query(qdrant.QueryRequest(60, query=query))}
        ours, _ = rule(vectors, labelled, signs)
        assert dict(enumerate(ours)) == pytest.approx(theirs, abs=1e-5)
    shard.close()


def test_vlad_by_hand():
    found = vlad.aggregate(np.array([[1.0, 0], [3, 0], [10, 1]]), np.array([[0.0, 0], [10, 10]]))
    assert found == pytest.approx(np.array([2, 0, 0, -3]) / 13**0.5)


def test_lin_and_fuhs_feedback_takes_mistakes_first():
    scores = np.array([0.1, -0.5, -0.2, 3, 0.2, 0.3, 0.4, 0.9, -0.1])
    truth = np.array([1] * 7 + [-1] * 2)
    assert lin_fuh.feedback(scores, truth, np.ones(9, bool)).tolist() == [2, 1, 0, 4, 5, 7, 8]


@pytest.fixture
def folder(tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        for n in range(12):
            (tmp_path / colour / f"{n}.PNG").write_bytes(picture(n, colour=colour))
    return tmp_path


@pytest.mark.parametrize(
    "table",
    [
        b"file,labels,split\nred/0.PNG,caf\xc3\xa9;x,pool\nblue/0.PNG,x,test\n",
        b'Title\r\n\r\nFile;Labels;Split\r\nred\\0.PNG;"caf\xe9;x";Pool\r\n;;\r\nblue/0.PNG;x;val',
        "file\tlabels\tsplit\nred/0.PNG\tcafé; x\ttrain\nblue/0.PNG\tx\ttest\n".encode("utf-16"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, table):
    (folder / "Labels.CSV").write_bytes(table)
    dataset = load_dataset(folder)
    assert (dataset.classes, dataset.in_pool.tolist()) == (["café", "x"], [True, False])
    assert dataset.truth.tolist() == [[1, -1], [1, 1]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("none.png,x", "line 2: no file"),
        ("red/0.PNG,x\nred/0.PNG,y", "line 3 repeats"),
        ("red/0.PNG,x,y", "more cells"),
    ],
)
def test_a_bad_table_names_its_line(folder, rows, message):
    (folder / "labels.csv").write_text(f"file,labels\n{rows}\n")
    with pytest.raises(InvalidArgumentError, match=message):
        load_dataset(folder)


def test_the_command_compares_methods_under_both_protocols(folder, tmp_path_factory):
    work = tmp_path_factory.mktemp("evaluation")
    (folder / "red" / "cut.png").write_bytes(picture(1)[:99])

    def evaluate(*more):
        arguments = ["evaluate", folder, "--cache", work, "--output", work, "--sessions", 2, *more]
        result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    summary = evaluate("--methods", "default,baselines,codewords/whole,vlad", "--rounds", 2)
    assert (summary["pictures"], summary["labels"]) == (24, [1, 6, 11])
    assert summary["methods"]["default"]["map"][-1] > 95
    assert all(len(found["margin"]) == 3 for found in summary["methods"].values())
    assert json.loads((work / "results.json").read_text()) == summary
    assert all((work / name).stat().st_size for name in ("map.png", "precision-recall.png"))

    fused = evaluate("--methods", "multimodal,multimodal/colour", "--protocol", "lin-fuh")
    assert fused["methods"]["multimodal"]["with_labelled"]["top_20"]["precision"][-1] > 0.4
