"""A feedback round on 100,000 and on 1,000,000 images, beside the peers."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import footprint
from benchmarks.crowd import RESULTS, Crowd, Rounds, Script
from benchmarks.deployment import Deployment, deployed
from benchmarks.figures import Row, average_precision, median_ms, overlap, p99, timed
from benchmarks.peers import logistic_round, running_qdrant
from morelike import Client
from morelike.core.processes import core_count
from morelike.core.tables import Array, unit
from morelike.learning.pools.summary import global_vectors
from morelike.presets import load_preset
from tests.support.processes import eventually

_RECALL = 0.95
_FILTERS = {"1%": {"percent": 7}, "50%": {"percent": {"$lt": 50}}}
_PEER_SESSIONS = 50
_ALTERNATIONS = 4


def run(data: Path) -> Iterator[Row]:
    with deployed() as deployment:
        crowd = Crowd(deployment, data, 100_000)
        idle = crowd.rounds(crowd.prepared())
        rows, exact_ms = _qdrant(crowd, idle.scripts[:_PEER_SESSIONS])
        yield from _plain(crowd, idle, exact_ms, 10)
        yield from rows
        crowd.deployment.settle(crowd.collection.name)
        yield from _search(crowd)
        yield _two_servers(crowd)
        yield from _under_load(crowd, idle)
    with deployed() as deployment:
        crowd = Crowd(deployment, data, 1_000_000)
        idle = crowd.rounds(crowd.prepared())
        yield from _plain(crowd, idle, exact_ms, 5)
        yield _logistic(crowd, idle)
        yield from footprint.size(crowd)
        yield from _under_load(crowd, idle)
        yield from footprint.restarts(crowd)


def _quality(scripts: Sequence[Script], results: Sequence[Sequence[Any]]) -> str:
    pairs = zip(scripts[:_PEER_SESSIONS], results, strict=False)
    averages = [average_precision(map(script.is_relevant, found)) for script, found in pairs]
    return f"MAP of the 50: {np.mean(averages):.1f}"


def _plain(crowd: Crowd, idle: Rounds, qdrant_ms: float, factor: int) -> Iterator[Row]:
    median, recall, work = (
        np.median(idle.times),
        crowd.recall(idle),
        f"round, {crowd.size:,} images",
    )
    yield Row(
        work,
        f"{median:.1f} ms, {qdrant_ms / median:.1f}x faster than Qdrant's exact search at 100,000; "
        f"recall {recall:.3f}; {_quality(idle.scripts, idle.results)}",
        f"{factor}x at recall {_RECALL}",
        qdrant_ms / median >= factor and recall >= _RECALL,
    )
    tail = p99(idle.times)
    yield Row(f"{work}, p99", f"{tail:.1f} ms", "within 3x the median", tail <= 3 * median)
    for share, where in _FILTERS.items():
        rounds = crowd.rounds(crowd.prepared(), where)
        ms, recall = np.median(rounds.times), crowd.recall(rounds, where)
        yield Row(
            f"{work}, filter passes {share}",
            f"{ms:.1f} ms, {ms / median:.2f}x the unfiltered time; recall {recall:.3f}",
            f"2x at recall {_RECALL}",
            ms <= 2 * median and recall >= _RECALL,
        )


def _vectors(crowd: Crowd, of: Callable[[Any], Array]) -> Array:
    records, parts = crowd.records(), []
    while batch := list(islice(records, 10_000)):
        parts.append(of(load_preset("default").table(batch)))
    return np.concatenate(parts)


def _places(script: Script) -> list[list[int]]:
    return [list(map(int, ids)) for ids in script.every_label().values()]


def _qdrant(crowd: Crowd, scripts: Sequence[Script]) -> tuple[list[Row], float]:
    """On the class token, which is half of our global vector. Exact search is timed at its best."""
    vectors = _vectors(crowd, lambda table: unit(table["class_token"].astype(np.float32)))
    rows, exact_ms = [], {}
    with running_qdrant(vectors) as engine:
        queries = {
            rule: [getattr(engine, rule)(*_places(script)) for script in scripts]
            for rule in ("best_score", "average_vector")
        }

        def measure(rule: str, exact: bool) -> tuple[float, Sequence[list[int]]]:
            calls = (partial(engine.top, query, RESULTS, exact) for query in queries[rule])
            times, results = zip(*map(timed, calls), strict=True)
            return float(np.median(times)), results

        before = {rule: measure(rule, exact=True)[0] for rule in queries}
        engine.index()
        for rule in queries:
            (ms, truths), (quick, found) = measure(rule, exact=True), measure(rule, exact=False)
            exact_ms[rule], recall = (
                min(ms, before[rule]),
                np.mean(list(map(overlap, found, truths))),
            )
            work = f"Qdrant `{rule}`, {crowd.size:,} images"
            rows += [
                Row(f"{work}, exact", f"{exact_ms[rule]:.1f} ms; {_quality(scripts, truths)}"),
                Row(
                    f"{work}, HNSW",
                    f"{quick:.1f} ms; recall {recall:.2f}; {_quality(scripts, found)}",
                ),
            ]
    return rows, exact_ms["best_score"]


def _logistic(crowd: Crowd, idle: Rounds) -> Row:
    vectors = _vectors(crowd, global_vectors)
    labelled = [places for places in map(_places, idle.scripts[:_PEER_SESSIONS]) if all(places)]
    with threadpool_limits(core_count()):
        ms = median_ms(lambda places: logistic_round(vectors, *places), labelled)
    ratio = ms / np.median(idle.times)
    work = f"logistic regression and a NumPy scan, {crowd.size:,} images"
    return Row(
        work, f"{ms:.1f} ms on all cores; our round is {ratio:.1f}x faster", "3x", ratio >= 3
    )


def _per_second(call: Callable[..., object], arguments: Sequence[Any], threads: int) -> float:
    with ThreadPoolExecutor(threads) as pool:
        return 1000 * len(arguments) / timed(lambda: list(pool.map(call, arguments)))[0]


def _search(crowd: Crowd) -> Iterator[Row]:
    ids = np.random.default_rng(0).permutation(crowd.size)[:6000].astype(str).tolist()

    def search(id: str) -> object:
        return crowd.collection.search(image_id=id, limit=10)

    one, many = _per_second(search, ids[:3000], 1), _per_second(search, ids[3000:], 8)
    measured = f"{one:.0f} calls a second from one caller, {many:.0f} from eight"
    yield Row(f"`search`, {crowd.size:,} images", measured, "500", max(one, many) >= 500)


def _two_servers(crowd: Crowd) -> Row:
    first = crowd.deployment.service
    one = _per_second(lambda each: crowd.play(*each), crowd.prepared(), 1)
    with first.replica(first.data.parent / "other") as second, Client(second.address) as client:
        Deployment(second, client, crowd.deployment.state).await_serving(crowd.collection.name)
        crowd.deployment.settle(crowd.collection.name)
        prepared = crowd.prepared([crowd.collection, client.collection(crowd.collection.name)])
        many = _per_second(lambda each: crowd.play(*each), prepared, 32)
    work = f"round, {crowd.size:,} images, 32 sessions on two servers that share the cores"
    return Row(work, f"{many:.0f} rounds a second, {many / one:.2f}x one session's {one:.0f}")


def _under_load(crowd: Crowd, idle: Rounds) -> Iterator[Row]:
    work = f"round, {crowd.size:,} images"
    rates = [
        [_per_second(lambda each: crowd.play(*each), crowd.prepared(), n) for n in (1, 32)]
        for _ in range(_ALTERNATIONS)
    ]
    one, many = np.mean(rates, axis=0)
    measured = f"{many:.0f} rounds a second, {many / one:.2f}x one session's {one:.0f}"
    yield Row(f"{work}, 32 sessions at once", measured, "1.6x", many >= 1.6 * one)

    prepared, spare = crowd.prepared(), crowd.unlabelled()[:50_000]
    arguments = crowd.deployment.service.address, crowd.collection.name, crowd.paths, spare[5000:]
    writer = multiprocessing.get_context("spawn").Process(target=_churn, args=arguments)
    writer.start()
    eventually(lambda: crowd.deployment.state.jobs.totals()["ready"] > 50)
    yield _disturbed(f"{work}, during ingestion and removal", crowd.rounds(prepared), idle)
    writer.kill()
    crowd.deployment.settle(crowd.collection.name)

    prepared, state = crowd.prepared(), crowd.deployment.state
    edition = state.collections.get(crowd.collection.name).edition
    before = state.fits.name(edition)
    crowd.collection.remove(spare[:5000], purge=True)  # This makes the fit stale at once.
    eventually(lambda: state.fits.name(edition) != before)
    time.sleep(0.3)
    yield _disturbed(f"{work}, while the server rebuilds", crowd.rounds(prepared), idle)
    crowd.deployment.settle(crowd.collection.name)


def _disturbed(work: str, rounds: Rounds, idle: Rounds) -> Row:
    tail, ratio = p99(rounds.times), p99(rounds.times) / p99(idle.times)
    measured = (
        f"median {np.median(rounds.times):.1f} ms; p99 {tail:.1f} ms, {ratio:.1f}x the idle p99; "
        f"slowest {rounds.times.max():.0f} ms"
    )
    return Row(work, measured, "3x", ratio <= 3)


def _churn(address: str, name: str, paths: Sequence[Path], doomed: Sequence[str]) -> None:
    """Add photos as fast as the worker takes them, and remove an image for each."""
    collection = Client(address).collection(name)
    added = collection.add_each((f"new/{n}", path) for n, path in enumerate(cycle(paths)))
    for _, id in zip(added, doomed, strict=False):
        collection.remove(id)
