"""Running a protocol for several methods, and summing up their sessions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from morelike.core.processes import core_count
from morelike.core.tables import Array
from morelike.evaluation import gosselin, lin_fuh
from morelike.evaluation.catalogue import Contender, Materials
from morelike.evaluation.datasets import Dataset, load_dataset
from morelike.evaluation.extraction import extract

T = TypeVar("T")
Summary = dict[str, Any]
Records = Mapping[str, Mapping[str, bytes]]
FORMAT_VERSION = 1


def described(folder: Path, sources: Iterable[str], cache: Path) -> tuple[Dataset, Records]:
    """The folder's readable pictures, and for each source their records by id."""
    whole = load_dataset(folder)
    found = {source: extract(source, whole.paths, cache) for source in dict.fromkeys(sources)}
    kept = np.flatnonzero([None not in each for each in zip(*found.values(), strict=True)])
    records = {
        s: {whole.ids[i]: each[i] or b"" for i in kept.tolist()} for s, each in found.items()
    }
    return whole.subset(kept), records


def in_parallel(title: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
    pool = ThreadPoolExecutor(core_count())
    try:
        results = pool.map(lambda job: job(), jobs)
        return list(tqdm(results, title, len(jobs), leave=False, unit="session", disable=None))
    finally:
        pool.shutdown(cancel_futures=True)


def mean_and_margin(by_class: Sequence[Array]) -> tuple[Array, Array]:
    """The mean over classes of the mean over sessions, and the half-width of its 95% interval.

    The classes and pictures are taken as given: the interval covers the choice of first pictures.
    """
    means = np.mean([values.mean(axis=0) for values in by_class], axis=0)
    variances = [v.var(axis=0, ddof=min(1, len(v) - 1)) / len(v) for v in by_class]
    return means, 1.96 * np.sqrt(np.sum(variances, axis=0)) / len(by_class)


def _rounded(values: Array) -> Any:
    return np.round(values, 4).tolist()


def run_gosselin(
    dataset: Dataset, records: Records, contenders: Mapping[str, Contender], plan: gosselin.Plan
) -> Summary:
    everything = np.arange(len(dataset.ids))
    materials = {source: Materials(source, records[source], everything) for source in records}
    methods = {}
    for name, contender in contenders.items():
        run = partial(
            gosselin.run_session, contender.make(materials[contender.source]), dataset, plan
        )
        sessions = in_parallel(name, [partial(run, *s) for s in gosselin.starts(dataset, plan)])
        averages, curves = (100 * np.array(part) for part in zip(*sessions, strict=True))
        by_class = np.split(averages, len(dataset.classes))
        mean, margin = mean_and_margin(by_class)
        methods[name] = {
            "map": _rounded(mean),
            "margin": _rounded(margin),
            "percent_ending_worse": _rounded(100 * (averages[:, -1] < averages[:, 0] - 1).mean()),
            "by_class": {
                label: _rounded(values.mean(axis=0))
                for label, values in zip(dataset.classes, by_class, strict=True)
            },
            "precision_at_recall": _rounded(curves.mean(axis=0)),
        }
    axes = {"labels": plan.label_counts, "recalls": _rounded(gosselin.RECALLS)}
    return _summary("gosselin", dataset, plan) | axes | {"methods": methods}


def run_lin_fuh(
    dataset: Dataset, records: Records, contenders: Mapping[str, Contender], plan: gosselin.Plan
) -> Summary:
    sessions: dict[str, list[list[Array]]] = {n: [[] for _ in dataset.classes] for n in contenders}
    for members, queries in lin_fuh.folds(dataset, plan.sessions, plan.seed):
        materials = {source: Materials(source, records[source], members) for source in records}
        for name, contender in contenders.items():
            run = partial(lin_fuh.run_session, contender.make(materials[contender.source]))
            jobs = [partial(run, dataset.truth[c], members, q, plan.seed) for c, q in queries]
            for (number, _), found in zip(queries, in_parallel(name, jobs), strict=True):
                sessions[name][number].append(found)
    methods = {}
    for name, by_class in sessions.items():
        means, margins = mean_and_margin([np.array(found) for found in by_class])
        methods[name] = {
            counted: {
                f"top_{cut}": {
                    "precision": _rounded(means[i, j]),
                    "margin": _rounded(margins[i, j]),
                }
                for j, cut in enumerate(lin_fuh.CUTS)
            }
            for i, counted in enumerate(("with_labelled", "without_labelled"))
        }
    return _summary("lin-fuh", dataset, plan) | {"methods": methods}


def _summary(protocol: str, dataset: Dataset, plan: gosselin.Plan) -> Summary:
    return {
        "version": FORMAT_VERSION,
        "protocol": protocol,
        "pictures": len(dataset.ids),
        "classes": len(dataset.classes),
        "sessions_per_class": plan.sessions,
        "seed": plan.seed,
    }
