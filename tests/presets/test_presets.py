"""The contract that every preset keeps."""

import numpy as np
import pytest
from PIL import Image

from morelike.core.resources import Change
from morelike.evaluation.gosselin import precisions
from morelike.evaluation.methods import filled_store
from morelike.presets import NAMES, load_preset
from morelike.services.sessions.fitting import fit_sample, learn_from
from morelike.services.sessions.ranker import Ranker
from morelike.storage.sessions import Label
from morelike.tables import decode_arrays, encode_arrays, every_row, take
from support.pictures import COLOURS, encode, picture
from support.records import blended, coloured, image_encoder

SLOW = "text", "large"


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.long] * (name in SLOW))
        for name in NAMES
        if not load_preset(name).takes_vectors
    ]
)
def preset(request):
    return load_preset(request.param)


def forty(name):
    """The large networks take a second for a picture, so most of their records are spliced."""
    if name not in SLOW:
        return coloured(name, 40)
    return coloured(name, 8) | blended(32, preset=name, originals=8)


def ranker(preset, store, labels):
    return Ranker(preset.learner, learn_from(preset, store.view, labels), store.view)


@pytest.mark.parametrize("size", [(1, 1), (512, 1), (2, 512), (40, 40)])
@pytest.mark.parametrize("colour", ["black", "white", "orange"])
def test_a_plain_picture_of_any_shape_can_be_searched_for(preset, size, colour):
    record = image_encoder(preset.name)(encode(Image.new("RGB", size, colour)))
    assert all(np.isfinite(column).all() for column in preset.table([record]).values())
    store = filled_store(preset, {"plain": record, **coloured(preset.name, 3)})
    best = ranker(preset, store, [Label("", 1, record)]).best(store.view.alive, 4)
    assert best.rows[0] == 0
    assert np.isfinite(best.scores).all()


def test_a_record_depends_on_its_picture_alone(preset):
    describe = image_encoder(preset.name).__wrapped__
    first, _, again = describe(picture(1)), describe(picture(2)), describe(picture(1))
    assert first == again


@pytest.mark.parametrize("size", [0, 1, 2, 10, 40])
@pytest.mark.parametrize("signs", [[], [1], [-1], [1, 1], [1, -1], [1, -1, 1, -1, -1]])
def test_any_labels_work_in_a_collection_of_any_size(preset, size, signs):
    records = list(forty(preset.name).items())
    store = filled_store(preset, dict(records[:size]))
    labels = [Label(id, sign, record) for (id, record), sign in zip(records, signs, strict=False)]
    found = ranker(preset, store, labels)
    best = found.best(store.view.alive, 100)
    assert sorted(best.rows) == list(range(size))
    assert np.isfinite(best.scores).all()
    assert len(set(found.suggest(store.view.alive, 5).rows)) == min(5, size)


@pytest.mark.parametrize("signs", [[1], [-1], [1, -1], [1, -1, 1, -1, -1] * 4])
def test_a_score_is_the_same_to_the_bit_whatever_is_scored_beside_it(preset, signs):
    records = forty(preset.name)
    view = filled_store(preset, records).view
    model = learn_from(preset, view, list(map(Label, records, signs)))
    together, random = model.score(view.images, np.arange(40)), np.random.default_rng(0)
    for size in (1, 2, 3, 7, 17, 30, 67, 2001):
        rows = random.integers(40, size=size)
        assert model.score(view.images, rows).tolist() == together[rows].tolist()


def test_a_model_is_the_weighted_sum_of_its_kernels_one_by_one(preset):
    records = forty(preset.name)
    view = filled_store(preset, records).view
    model = learn_from(preset, view, list(map(Label, records, [1, -1, 1, -1, -1] * 2)))
    known, rows, matrices = model.training.rows, np.arange(39, 9, -3), []
    for kernel, gain, _ in model.parts:
        both = np.vstack(
            [kernel.embed(model.training.images, known), kernel.embed(view.images, rows)]
        )
        matrices.append(gain * kernel.compare(both, both))
    gram = sum(matrices)
    assert model.gram(known, view.images, rows) == pytest.approx(gram, rel=1e-3, abs=1e-4)
    expected = gram[len(known) :, : len(known)] @ model.parts[0].alphas + model.bias
    assert model.score(view.images, rows) == pytest.approx(expected, abs=1e-3)


def test_copies_of_one_picture_may_be_labelled_both_ways(preset):
    [record] = coloured(preset.name, 1).values()
    store = filled_store(preset, {str(n): record for n in range(60)})
    found = ranker(preset, store, [Label("0", 1, record), Label("1", -1, record)])
    assert np.isfinite(found.best(store.view.alive, 60).scores).all()
    assert len(found.suggest(store.view.alive, 5).rows) == 5


@pytest.mark.parametrize("signs", [[1], [1, -1], [1, -1, 1, 1, -1, 1, 1, -1, 1]])
def test_a_copy_of_the_example_ranks_first_whatever_else_is_labelled(preset, signs):
    records = forty(preset.name)
    store = filled_store(preset, records)
    for first in range(10, 20):
        known = [list(records.values())[row] for row in (first, *range(8))]
        labels = [Label("", sign, record) for sign, record in zip(signs, known, strict=False)]
        assert ranker(preset, store, labels).best(store.view.alive, 1).rows.tolist() == [first]


def test_an_image_is_transformed_alike_alone_or_in_a_batch_and_under_a_stored_fit(preset):
    records = forty(preset.name)
    fit = fit_sample(preset, dict(list(records.items())[:35]))
    images = preset.table(list(records.values()))
    together = preset.transform(fit, images)
    for row in (0, 39):
        rows = every_row(images)[row : row + 1]
        alone = preset.transform(decode_arrays(encode_arrays(fit)), take(images, rows))
        for name, column in alone.items():
            step = 1 if column.dtype == np.int8 else 1e-3
            assert np.abs(column.astype(float) - together[name][rows]).max() <= step


def test_labels_teach_the_same_after_their_images_are_gone(preset):
    records = forty(preset.name)
    store = filled_store(preset, records)
    labels = [Label(id, 1 if "red" in id else -1, records[id]) for id in list(records)[:8]]
    others = np.arange(8, 40)
    before = ranker(preset, store, labels).score(others)
    store.apply([Change("red/0", None), Change("green/1", records["red/4"])])
    store.apply(Change(id, None) for id in list(records)[2:8:2])
    assert ranker(preset, store, labels).score(others) == pytest.approx(before, abs=0.02)


@pytest.mark.parametrize("colour", COLOURS)
def test_six_labels_find_a_colour_whatever_the_shape(colour):
    preset, records = load_preset("default"), coloured("default", 40)
    wanted = np.array([id.startswith(colour) for id in records])
    known = [*np.flatnonzero(wanted)[:3], *np.flatnonzero(~wanted)[:3]]
    labels = [
        Label(*entry) for entry in zip(records, 2 * wanted - 1, records.values(), strict=True)
    ]
    others = np.setdiff1d(np.arange(40), known)
    found = ranker(preset, filled_store(preset, records), [labels[row] for row in known])
    assert precisions(found.score(others), wanted[others]).mean() > 0.95


def test_fingerprints_are_those_that_released_collections_hold():
    assert {name: load_preset(name).fingerprint for name in NAMES} == {
        "default": "a5959fa51096fde7",
        "large": "c5178575fb1af2df",
        "text": "8da4294086286428",
        "vectors": "47a6c9edd1ed0832",
        "codewords": "55f5596d0a0ca576",
        "multimodal": "86813fce9e7af26a",
    }
