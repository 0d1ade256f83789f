"""The protocol of Gosselin, section 4.1: average precision on the test split, round by round."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from morelike.core.tables import Array
from morelike.evaluation.datasets import Dataset
from morelike.evaluation.methods import Method

RECALLS = np.linspace(0.05, 1, 20)


@dataclass(frozen=True)
class Plan:
    sessions: int = 10
    rounds: int = 10
    batch: int = 5
    seed: int = 0

    @property
    def label_counts(self) -> list[int]:
        return [1 + self.batch * round for round in range(self.rounds + 1)]


def precisions(scores: Array, relevant: Array) -> Array:
    """The precision at each relevant picture, best first. Its mean is the average precision.

    Pictures with equal scores share the precision at the last of them, so order cannot help.
    """
    every, found = np.sort(-scores), np.sort(-scores[relevant])
    return np.searchsorted(found, found, "right") / np.searchsorted(every, found, "right")


def starts(dataset: Dataset, plan: Plan) -> Iterator[tuple[Array, int]]:
    """Each session's truth and first picture, class by class. They depend on no method."""
    for name, truth in zip(dataset.classes, dataset.truth, strict=True):
        random = np.random.default_rng([plan.seed, zlib.crc32(name.encode(errors="replace"))])
        shuffled = random.permutation(np.flatnonzero(dataset.in_pool & (truth > 0)))
        for first in np.resize(shuffled, plan.sessions):
            yield truth, int(first)


def run_session(
    method: Method, dataset: Dataset, plan: Plan, truth: Array, first: int
) -> tuple[Array, Array]:
    """The average precision after each round, and the last round's precision at `RECALLS`."""
    scored, askable = ~dataset.in_pool & (truth != 0), dataset.in_pool & (truth != 0)
    labelled, averages = [first], []
    for round in range(plan.rounds + 1):
        askable[labelled] = False
        judgement = method(labelled, truth[labelled])
        found = precisions(judgement.scores[scored], truth[scored] > 0)
        averages.append(found.mean())
        if round < plan.rounds:
            labelled += judgement.suggest(askable, plan.batch).tolist()
    return np.array(averages), found[np.ceil(RECALLS * len(found) - 1e-9).astype(int) - 1]
