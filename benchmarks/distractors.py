"""What the shortlist costs over a whole session, on the server's own store and ranker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.figures import Row
from benchmarks.mixtures import mixtures
from benchmarks.photos import BATCH, Photos, User
from morelike.engine.fitting import learn_from
from morelike.engine.ranker import Ranker
from morelike.evaluation.methods import filled_store
from morelike.evaluation.runner import in_parallel
from morelike.learning.learner import Learner
from morelike.presets.default import PRESET
from morelike.state.sessions import Label

_DISTRACTORS = 100_000
# For each class. Sessions part ways by chance: with 10, the gap has a standard error of 0.6.
_SESSIONS = 50


def run(data: Path) -> Iterator[Row]:
    photos = Photos(data / "voc2007")
    records = [*photos.records, *mixtures(Photos(data / "corel30").records, _DISTRACTORS)]
    view = filled_store(PRESET, {str(row): record for row, record in enumerate(records)}).view
    in_pool = np.concatenate([photos.dataset.in_pool, np.arange(_DISTRACTORS) % 2 == 0])

    def precision(learner: Learner, user: User) -> float:
        truth = np.pad(user.truth, (0, _DISTRACTORS), constant_values=-1)
        askable, labelled = in_pool & (truth != 0), [int(user.first)]
        for _ in range(11):
            askable[labelled] = False
            model = learn_from(PRESET, view, [Label(str(row), truth[row]) for row in labelled])
            ranker = Ranker(learner, model, view)
            labelled += ranker.suggest(askable, BATCH).rows.tolist()
        return 100 * np.mean(truth[ranker.best(~in_pool & (truth != 0), 50).rows] > 0)

    users = photos.users(_SESSIONS)
    listed, exact = (
        np.mean(in_parallel("sessions", [partial(precision, learner, u) for u in users]))
        for learner in (PRESET.learner, replace(PRESET.learner, sketch=None))
    )
    yield Row(
        f"precision at 50 after ten rounds, voc2007 among {_DISTRACTORS:,} distractors",
        f"{listed:.1f} on the shortlist, {exact:.1f} with exact scoring",
        "within 1",
        listed >= exact - 1,
    )
