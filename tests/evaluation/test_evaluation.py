import json
from itertools import permutations

import numpy as np
import pytest
import qdrant_edge as qdrant
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from morelike import InvalidArgumentError
from morelike.cli.main import main
from morelike.evaluation import baselines, lin_fuh, vlad
from morelike.evaluation.catalogue import Contender
from morelike.evaluation.datasets import Dataset, load_dataset
from morelike.evaluation.gosselin import Plan, precision_at, precisions, run_sessions, starts
from morelike.evaluation.methods import Judgement
from morelike.evaluation.runner import run_gosselin
from morelike.tables import unit
from support.pictures import picture


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=20))
def test_average_precision_agrees_with_scikit_learn(pictures):
    scores, relevant = map(np.array, zip((2, True), *pictures, strict=True))
    expected = average_precision_score(relevant, scores)
    assert precisions(scores, relevant).mean() == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5), st.data())
def test_precision_at_a_cut_is_the_mean_over_all_orders_of_equal_scores(pictures, data):
    cut = data.draw(st.integers(1, 6))
    ranked = (sorted(order, key=lambda each: -each[0])[:cut] for order in permutations(pictures))
    expected = np.mean([[relevant for _, relevant in best] for best in ranked])
    scores, relevant = map(np.array, zip(*pictures, strict=True))
    assert precision_at(cut, scores, relevant) == pytest.approx(expected)


def clusters(classes=4, size=200):
    """A dataset whose classes take turns, and a noisy vector for each picture."""
    random, owners = np.random.default_rng(0), np.arange(size) % classes
    vectors = random.standard_normal((classes, 16))[owners] + random.standard_normal((size, 16))
    truth = np.where(owners == np.arange(classes)[:, None], 1, -1)
    ids, names = list(map(str, range(size))), list(map(str, range(classes)))
    return Dataset(ids, ids, names, ["a"] * classes, truth, np.arange(size) < 100), unit(vectors)


RANDOM_NEGATIVES = baselines.RandomNegatives(cost=10, negatives=50, weight=0.05)


@pytest.mark.parametrize("rule", [baselines.best_score, baselines.linear_svm(1), RANDOM_NEGATIVES])
def test_sessions_in_step_end_as_they_do_alone(rule):
    dataset, vectors = clusters()
    method, plan = baselines.BaselineMethod(rule, vectors, np.arange(200)), Plan(2, rounds=3)
    begun = list(starts(dataset, plan))
    for start, together in zip(begun, run_sessions(method, dataset, plan, begun), strict=True):
        [alone] = run_sessions(method.__call__, dataset, plan, [start])
        assert np.concatenate(together) == pytest.approx(np.concatenate(alone))


def test_twenty_random_negatives_weigh_as_much_as_a_label():
    _, vectors = clusters(size=50)
    method = baselines.BaselineMethod(RANDOM_NEGATIVES, vectors, np.arange(50))
    rows, signs = [0, 4] * 20 + list(range(50)), [1] * 40 + [-1] * 50
    repeated = LogisticRegression(C=10 / 20, solver="liblinear").fit(vectors[rows], signs)
    expected = repeated.decision_function(vectors)
    assert method([0, 4], np.ones(2)).scores == pytest.approx(expected, abs=0.01)


def test_first_precisions_and_setbacks_by_hand():
    """The method is right at first, except about class 1, and wrong about class 0 at 11 labels."""
    dataset, _ = clusters()

    def method(labelled, signs):
        number = labelled[0] % 4
        scores = dataset.truth[number] * (-1.0 if (number, len(signs)) in {(1, 1), (0, 11)} else 1)
        scores[labelled] = 2  # Finding the example itself must earn nothing.
        return Judgement(scores, lambda allowed, count: np.flatnonzero(allowed)[:count])

    contenders = {"m": Contender("none", lambda _: method)}
    [found] = run_gosselin(dataset, {"none": {}}, contenders, Plan(2, rounds=3))["methods"].values()
    assert [cut["precision"] for cut in found["from_one_example"].values()] == [75, 75]
    assert (found["percent_worse_at_11"], found["percent_ending_worse"]) == (25, 0)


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
        ours = baselines.BaselineMethod(rule, vectors, np.arange(60))(
            range(len(signs)), signs
        ).scores
        assert dict(enumerate(ours)) == pytest.approx(theirs, abs=1e-5)
    shard.close()


def test_vlad_by_hand():
    found = vlad.aggregate(np.array([[1.0, 0], [3, 0], [10, 1]]), np.array([[0.0, 0], [10, 10]]))
    assert found == pytest.approx(np.array([2, 0, 0, -3]) / 13**0.5)


def test_lin_and_fuhs_feedback_takes_mistakes_first():
    scores = np.array([0.1, -0.5, -0.2, 3, 0.2, 0.3, 0.4, 0.9, -0.1])
    truth = np.array([1] * 7 + [-1] * 2)
    assert lin_fuh.feedback(scores, truth, np.ones(9, bool)).tolist() == [2, 1, 0, 4, 5, 7, 8]


def filled(folder, colours, count=12):
    for colour in colours:
        (folder / colour).mkdir(parents=True)
        for n in range(count):
            (folder / colour / f"{n}.PNG").write_bytes(picture(n, colour=colour))
    return folder


@pytest.fixture
def folder(tmp_path):
    return filled(tmp_path, ["red", "blue"])


def test_folders_keep_their_classes_splits_and_first_pictures(tmp_path):
    one = filled(tmp_path / "one" / "photos", ["red", "blue"], 5)
    two = filled(tmp_path / "two" / "photos", ["red"], 4)
    loose = filled(tmp_path / "other", ["green"], 3) / "green"
    joined = load_dataset(two, one, distractors=[loose])
    assert joined.titles == [f"{one}/blue", f"{one}/red", f"{two}/red"]
    assert (joined.truth > 0).sum(axis=1).tolist() == [5, 5, 4]
    assert (len(set(joined.ids)), joined.truth.all()) == (17, True)
    assert joined.paths == load_dataset(one, two, distractors=[loose]).paths

    def firsts(dataset):
        return [dataset.paths[first] for _, first in starts(dataset, Plan(3))]

    assert firsts(joined) == firsts(load_dataset(one)) + firsts(load_dataset(two))


def test_bad_folders_are_named(folder, tmp_path_factory):
    empty, lone = tmp_path_factory.mktemp("empty"), tmp_path_factory.mktemp("lone")
    for distractors, message in (
        (folder, "give each picture once"),
        (folder / "red", "red are also in"),
        (empty, "has no pictures"),
    ):
        with pytest.raises(InvalidArgumentError, match=message):
            load_dataset(folder, distractors=[distractors])
    with pytest.raises(InvalidArgumentError, match=r"no class of .lone"):
        load_dataset(folder, filled(lone, ["red"], 1)).subset(np.arange(25))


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


@pytest.mark.long
def test_the_command_compares_methods_under_both_protocols(folder, tmp_path_factory):
    work = tmp_path_factory.mktemp("evaluation")
    (folder / "red" / "cut.png").write_bytes(picture(1)[:99])

    def evaluate(*more):
        arguments = ["evaluate", folder, "--cache", work, "--output", work, "--sessions", 2, *more]
        result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    summary = evaluate("--methods", "default,vectors,baselines,codewords/whole,vlad", "--rounds", 2)
    assert (summary["pictures"], summary["labels"]) == (24, [1, 6, 11])
    assert summary["methods"]["default"]["map"][-1] > 95
    assert all(len(found["margin"]) == 3 for found in summary["methods"].values())
    assert json.loads((work / "results.json").read_text()) == summary
    assert all((work / name).stat().st_size for name in ("map.png", "precision-recall.png"))

    second = filled(tmp_path_factory.mktemp("second"), ["red"], 4)
    third = filled(tmp_path_factory.mktemp("third"), ["green"], 2)
    several = evaluate(second, "--distractors", third, "--methods", "cosine", "--rounds", 0)
    assert (several["pictures"], several["classes"]) == (30, 3)
    own = several["folders"][second.name]["methods"]["cosine"]
    assert (list(own["by_class"]), own["percent_worse_at_11"]) == ([f"{second.name}/red"], None)
    assert f"## `{second.name}`" in (work / "results.md").read_text()

    fused = evaluate("--methods", "multimodal,multimodal/colour", "--protocol", "lin-fuh")
    assert fused["methods"]["multimodal"]["with_labelled"]["top_20"]["precision"][-1] > 0.4
