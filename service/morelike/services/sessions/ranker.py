"""One model applied to one view of a collection: the best images, and the most instructive."""

import copy
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from morelike.core.filters import Filter
from morelike.core.resources import Hit, LabelName, Selection
from morelike.learning.learner import Learner, Model
from morelike.learning.neighbourhood import NeighbourhoodTerm
from morelike.learning.similarity import EMBEDDING, similarity
from morelike.replica.columns import MISSING
from morelike.replica.rows import View
from morelike.replica.store import CHECKSUM
from morelike.runtime.turns import paced
from morelike.services.sessions.candidates import ready_to_search, with_best
from morelike.services.sessions.diversity import spread_out
from morelike.services.sessions.labels import is_about
from morelike.storage.sessions import Label
from morelike.tables import Array, largest

# With at most this many images to choose from, each is scored exactly.
EXACT_IMAGES = 10_000
# To find the best k of n images, the shortlist holds this many times sqrt(n k), and 2 k more.
_SHORTLIST_FACTOR = 0.3
# If more than this share of the best come from a shortlist's second half, it is likely to have
# missed some, and one that is `_GROWTH` times as long is taken, up to `_SHORTLISTS` in all.
_LATE_SHARE = 0.05
_GROWTH = 3
_SHORTLISTS = 3
# A page is too small a sample of that share, so up to this many runners-up are counted with it.
_RUNNERS_UP = 50
_FEWEST_RESULTS = 25
# The share of a shortlist that must be left once labelled or served images are taken out.
_ENOUGH = 0.8
_SCATTERED = 500
_REMOTE_NEIGHBOURS = 400
_SPREAD_RESULTS = 200
_CHOICES_FOR_A_SPREAD_RESULT = 5
_GOLDEN = (5**0.5 - 1) / 2


class Scored(NamedTuple):
    rows: Array
    scores: Array

    def at(self, positions: Array | slice) -> "Scored":
        return Scored(self.rows[positions], self.scores[positions])


def _joined(parts: list[Scored]) -> Scored:
    return Scored(*map(np.concatenate, zip(*parts, strict=True)))


def _scattered(allowed: Array, known: Array, seed: int) -> Array:
    """About `_SCATTERED` allowed rows that are not known, spread by steps of the golden ratio."""
    others = allowed.copy()
    others[known] = False
    available = int(np.count_nonzero(others))
    if available <= _SCATTERED:
        return np.flatnonzero(others)
    draws = _SCATTERED * len(others) // available
    fractions = np.arange(seed * draws, (seed + 1) * draws) * _GOLDEN % 1
    rows = (fractions * len(others)).astype(np.int64)
    return np.unique(rows[others[rows]])


class Ranker:
    """It keeps its first scores, and is for one thread.

    A mask `allowed` has one entry for each row of the view, and decides what may be returned. The
    filter `where` that it was made from only tells the index where to look.
    """

    def __init__(
        self, learner: Learner, model: Model, view: View, labels: Sequence[Label] = ()
    ) -> None:
        """A hit shows its label among `labels`, which overrules the model."""
        self._labels = {label.id: label for label in labels if label.id}
        self.view = view
        self._learner = learner
        self.model = model
        self._scored = Scored(np.zeros(0, np.int64), np.zeros(0, np.float32))
        self._direction: Array | None = None

    def including(self, ids: Iterable[str]) -> "Ranker":
        return self._on(self.view.including(ids))

    def ready_for(self, count: int, selection: Selection) -> "Ranker":
        """A ranker whose view holds the best `count`, and the best that have no label.

        Call it before making a mask, since a view of a remote collection grows.
        """
        if not self.view.remote:
            return self
        view = ready_to_search(self.view)
        if view.remote:
            if selection.diversity:
                count = max(count, _CHOICES_FOR_A_SPREAD_RESULT * min(count, _SPREAD_RESULTS))
            view = with_best(view, self._directions(), count + len(self._labels), selection)
            view = view.including(self._neighbour_ids(_REMOTE_NEIGHBOURS))
        return self._on(view)

    def with_sample(self) -> "Ranker":
        """For `suggest`: if most of a partial view is relevant, unrelated images join it."""
        remote, rows = self.view.remote, np.flatnonzero(self.view.alive)
        if remote and len(rows) and np.median(self.score(rows)) > 0:
            return self.including(remote.sample())
        return self

    def _on(self, view: View) -> "Ranker":
        other = copy.copy(self)
        other.view = view
        return other

    def _directions(self) -> Array:
        """Shape (directions, values). The best images lie far along one of them."""
        assert self._learner.sketch
        terms = self.model.terms.values()
        return self._learner.sketch.direction(self.view.fit.arrays, terms)[None]

    def score(self, rows: Array) -> Array:
        """Exact scores of distinct rows in increasing order."""
        known = self._scored
        if not len(known.rows):
            self._scored = Scored(rows, self.model.score(self.view.images, rows))
            return self._scored.scores
        positions = np.searchsorted(known.rows, rows).clip(None, len(known.rows) - 1)
        scores, is_new = known.scores[positions], known.rows[positions] != rows
        scores[is_new] = self.model.score(self.view.images, rows[is_new])
        return np.asarray(scores)

    def selected(self, allowed: Array, count: int, selection: Selection) -> Scored:
        """`best` under a selection. With diversity, its first places go to images that differ."""
        how = selection.group_by, selection.where
        if not selection.diversity:
            return self.best(allowed, count, *how)
        spread = min(count, _SPREAD_RESULTS)
        best = self.best(allowed, max(count, _CHOICES_FOR_A_SPREAD_RESULT * spread), *how)
        choices = best.at(slice(_CHOICES_FOR_A_SPREAD_RESULT * spread))
        embeddings = self.view.images[EMBEDDING][choices.rows]
        first = spread_out(choices.scores, embeddings, spread, selection.diversity)
        return best.at(np.append(first, np.setdiff1d(np.arange(len(best.rows)), first))[:count])

    def best(
        self, allowed: Array, count: int, group_by: str = "", where: Filter | None = None
    ) -> Scored:
        """The best `count` allowed rows, best first, with at most one for each value of a field."""
        if not group_by:
            candidates = self._candidates(allowed, count, where)
            return self._in_order(candidates, count)
        groups = self.view.groups(group_by)
        found: list[Scored] = []
        allowed = allowed.copy()
        while count > 0 and len((candidates := self._candidates(allowed, count, where)).rows):
            ranked = self._in_order(candidates, len(candidates.rows))
            keys = np.where(groups[ranked.rows] == MISSING, -1 - ranked.rows, groups[ranked.rows])
            found.append(ranked.at(np.sort(np.unique(keys, return_index=True)[1])[:count]))
            count -= len(found[-1].rows)
            self.exclude(allowed, found[-1].rows, group_by)
        if not found:
            return self._scored.at(np.zeros(0, np.int64))
        merged = _joined(found)
        return self._in_order(merged, len(merged.rows))

    def exclude(self, allowed: Array, rows: Array, group_by: str = "") -> None:
        """Take these rows, and all that share a group with one, out of a mask."""
        allowed[rows] = False
        if group_by:
            groups = self.view.groups(group_by)
            taken = groups[rows]
            allowed &= ~np.isin(groups, taken[taken != MISSING])

    def suggest(self, allowed: Array, count: int, where: Filter | None = None) -> Scored:
        """If most of the shortlist is relevant, the boundary lies below, so other rows join in."""
        candidates = self._scored.at(allowed[self._scored.rows])
        wanted = self.shortlist_size(allowed, count)
        if wanted is None or len(candidates.rows) < wanted // 2:  # Or an earlier shortlist will do.
            candidates = self._candidates(allowed, count, where)
        if wanted is not None and np.median(candidates.scores) > 0:
            rows = _scattered(allowed, candidates.rows, self.model.training.labelled)
            scattered = Scored(rows, self.model.score(self.view.images, rows))
            candidates = _joined([candidates, scattered])
        return candidates.at(
            self._learner.suggest(self.model, self.view.images, *candidates, count)
        )

    @property
    def fit_name(self) -> str:
        """Names all that a score takes from the collection: its fit, and any neighbourhood."""
        neighbourhood, name = self.model.neighbourhood, self.view.fit.name
        return f"{name}-{neighbourhood.digest}" if neighbourhood else name

    def hit(self, row: int, score: float) -> Hit:
        return self.hits(Scored(np.array([row]), np.array([score])))[0]

    def hits(self, scored: Scored) -> list[Hit]:
        view = self.view
        cosines = similarity(self.model.nearness, view.images, scored.rows).tolist()
        found = zip(scored.rows.tolist(), scored.scores.tolist(), cosines, strict=True)
        hits = []
        for row, score, cosine in paced(found):
            label = self.label_of(view.id(row), view.images[CHECKSUM][row])
            is_relevant = label == "relevant" if label else score > 0
            hits.append(Hit(view.id(row), score, is_relevant, view.metadata(row), cosine, label))
        return hits

    def label_of(self, id: str, checksum: int) -> LabelName | None:
        label = self._labels.get(id)
        if label is None or not is_about(label, checksum):
            return None
        return "relevant" if label.sign > 0 else "irrelevant"

    def _in_order(self, scored: Scored, count: int) -> Scored:
        """The best `count`. Equal scores go by id, so neither `count` nor the server decides."""
        best = scored.at(largest(scored.scores, count + 1))
        if not np.any(best.scores[1:] == best.scores[:-1]):
            return best.at(slice(count))
        rivals = scored.at(np.flatnonzero(scored.scores >= best.scores[-1]))
        ids = np.array(list(map(self.view.id, rivals.rows.tolist())), np.dtypes.StringDType())
        by_id = np.argsort(ids)
        return rivals.at(by_id[np.argsort(-rivals.scores[by_id], kind="stable")[:count]])

    def _candidates(self, allowed: Array, count: int, where: Filter | None) -> Scored:
        """Allowed rows that very likely include the best `count`."""
        if (wanted := self.shortlist_size(allowed, count)) is None:
            rows = np.flatnonzero(allowed)
            return Scored(rows, self.score(rows))
        if self._direction is None:
            self._direction = self._directions()[0]
        depth = max(_FEWEST_RESULTS, count)
        for size in (wanted * _GROWTH**step for step in range(_SHORTLISTS)):
            listed = self._shortlist(self._direction, size, allowed, where)
            neighbours = self._best_neighbours(allowed, size // 2)
            rows = np.union1d(listed, neighbours)
            scores = self.score(rows)
            best = rows[largest(scores, depth + min(depth, _RUNNERS_UP))]
            early = np.concatenate([listed[: size // 2], neighbours[: size // 4]])
            if np.isin(best, early, invert=True).mean() <= _LATE_SHARE:
                break
        return Scored(rows, scores)

    def _neighbour_ids(self, count: int) -> list[str]:
        """Those that the neighbourhood's graph favours, which no direction stands for."""
        terms = [t for t in self.model.terms.values() if isinstance(t, NeighbourhoodTerm)]
        return [id for term in terms for id in term.best_ids(count)]

    def _best_neighbours(self, allowed: Array, count: int) -> Array:
        rows = self.view.rows(self._neighbour_ids(count))
        return np.asarray(rows[allowed[rows]])

    def shortlist_size(self, allowed: Array, count: int) -> int | None:
        """None if all allowed images should be scored."""
        available = int(np.count_nonzero(allowed))
        depth = max(_FEWEST_RESULTS, count)
        wanted: int = round(_SHORTLIST_FACTOR * (available * depth) ** 0.5) + 2 * count
        is_indexed = self._learner.sketch and self.view.index
        return wanted if is_indexed and available > max(EXACT_IMAGES, 4 * wanted) else None

    def _shortlist(
        self, direction: Array, wanted: int, allowed: Array, where: Filter | None
    ) -> Array:
        """About `wanted` allowed rows, in the index's order. It is asked again if too few are."""
        asked = wanted
        while (index := self.view.index) and asked < len(allowed) // 2:
            proposed = self.view.rows(index.best(direction, asked, where))
            rows = proposed[allowed[proposed]]
            if len(rows) >= _ENOUGH * wanted:
                return np.asarray(rows)
            asked = max(2 * asked, asked * wanted // max(len(rows), wanted // 8))
        return np.flatnonzero(allowed)
