"""Random histories against a plain dictionary and an exact scan."""

import random
import signal

import pytest

import morelike
from morelike.core.resources import Change
from morelike.presets import load_preset
from morelike.replica.rows import Fit
from morelike.replica.store import Store
from morelike.services.sessions.fitting import learn_from
from morelike.storage.sessions import Label
from support.cluster import IS_WANTED, service_on
from support.pictures import picture, undecodable_png
from support.processes import eventually
from support.records import image_encoder

PRESET = load_preset("default")
PICTURES = [picture(n) for n in range(25)]
IDS = [f"id/{n}" for n in range(14)]


def exact_scores(fit, images, labels):
    describe, store = image_encoder("default"), Store(PRESET, Fit("", fit))
    store.apply(Change(id, describe(data)) for id, (data, _) in images.items())
    standing = [Label(id, sign, describe(data)) for id, (sign, data) in labels.items() if sign]
    scores = learn_from(PRESET, store.view, standing).score(
        store.view.images, store.view.rows(images)
    )
    return dict(zip(images, scores.tolist(), strict=True))


class World:
    def __init__(self, service, client, storage, seed):
        self.random = random.Random(seed)
        self.service, self.storage = service, storage
        self.photos = client.create_collection("photos")
        self.feature_version = storage.collections.get("photos").feature_version
        self.session = self.photos.query(PICTURES[0])
        self.images, self.labels = {}, {"": (1, PICTURES[0])}

    def add(self):
        id = self.random.choice(IDS)
        for wait in [False] * self.random.randrange(2) + [True]:
            self.images[id] = self.random.choice(PICTURES), {"k": self.random.randrange(3)}
            self.photos.add(id, *self.images[id], wait=wait)

    def add_damaged(self):
        with pytest.raises(morelike.BadPictureError):
            self.photos.add(self.random.choice(IDS), undecodable_png(), {"k": -1})

    def update(self):
        if self.images:
            id, metadata = self.random.choice(list(self.images)), {"k": self.random.randrange(3)}
            self.photos.update(id, metadata)
            self.images[id] = self.images[id][0], metadata

    def remove(self):
        id, purge = self.random.choice(IDS), self.random.random() < 0.3
        if self.random.random() < 0.5:
            self.photos.add(id, self.random.choice(PICTURES), wait=False)
        self.photos.remove(id, missing_ok=True, purge=purge)
        self.images.pop(id, None)
        if purge:
            self.labels.pop(id, None)

    def feedback(self):
        if known := sorted({*self.images, *self.labels} - {""}):
            id, sign = self.random.choice(known), self.random.choice([1, 1, -1, -1, 0])
            self.session.feedback(**{["clear", "relevant", "irrelevant"][sign]: id})
            if sign or id in self.labels:
                self.labels[id] = (
                    sign,
                    self.images[id][0] if id in self.images else self.labels[id][1],
                )

    def check(self):
        listed = {image.id: image.metadata for image in self.photos.images() if image.searchable}
        assert listed == {id: metadata for id, (_, metadata) in self.images.items()}
        info = self.session.info()
        given = {id: sign for id, (sign, _) in self.labels.items() if id and sign}
        assert dict.fromkeys(info.relevant, 1) | dict.fromkeys(info.irrelevant, -1) == given
        assert {hit.id for hit in self.session.suggestions(100)} == set(self.images) - set(given)
        fit, hits = eventually(self.results_under_one_fit)
        assert {hit.id: hit.metadata for hit in hits} == listed
        expected = exact_scores(fit, self.images, self.labels)
        assert {hit.id: hit.score for hit in hits} == pytest.approx(expected, abs=0.02)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        filtered = {hit.id for hit in self.session.results(where={"k": 1})}
        assert filtered == {id for id, metadata in listed.items() if metadata == {"k": 1}}

    def results_under_one_fit(self):
        fit = self.storage.fits.read(self.feature_version)
        hits = self.session.results(None)
        if not self.images:  # An empty collection needs no fit.
            return PRESET.empty_fit, hits
        return fit and fit[0] == self.storage.fits.name(self.feature_version) and (fit[1], hits)


@pytest.mark.parametrize(
    ("cluster", "length"),
    [
        (IS_WANTED, 30),
        pytest.param(True, 20, marks=pytest.mark.long),
        pytest.param(IS_WANTED, 120, marks=pytest.mark.long),
    ],
)
def test_a_seeded_history_agrees_with_a_dictionary_and_an_exact_scan(tmp_path, cluster, length):
    with (
        service_on(tmp_path, "--lease-seconds", 2, cluster=cluster) as service,
        morelike.Client(service.address) as client,
    ):
        world = World(service, client, service.storage(), seed=7)
        steps = [world.add] * 4 + [world.feedback] * 4 + [world.remove] * 2
        steps += [world.update, world.add_damaged]
        restarts = {25: signal.SIGKILL, 50: signal.SIGTERM, 90: signal.SIGKILL, 120: signal.SIGKILL}
        for number in range(1, length + 1):
            world.random.choice(steps)()
            if number in restarts:
                service.restart(restarts[number])
            world.check()
        assert len(world.labels) > max(1, length / 24)
        eventually(lambda: len(service.blobs()) == len(world.images))
