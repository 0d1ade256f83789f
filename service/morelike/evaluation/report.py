"""An evaluation's summary as Markdown tables and plots."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from morelike.evaluation.runner import Summary

_SHOWN_ROUNDS = {0, 1, 2, 4, 6}
_COUNTED = {"with_labelled": "with", "without_labelled": "without"}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Names are shown as code, so that they stay text."""
    cells = [list(header)]
    for name, *values in rows:
        plain = "".join(c if c.isprintable() and c not in "`|" else "?" for c in name)
        cells.append([f"`{plain}`", *values])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        yield "| " + " | ".join(map(str.ljust, row, widths)) + " |"


def overview(summary: Summary) -> Iterator[str]:
    methods = summary["methods"]
    yield (
        f"{summary['pictures']} pictures, {summary['classes']} classes, "
        f"{summary['sessions_per_class']} sessions a class, seed {summary['seed']}."
    )
    if summary["protocol"] == "gosselin":
        counts = summary["labels"]
        shown = [i for i in range(len(counts)) if i in _SHOWN_ROUNDS or i == len(counts) - 1]
        yield "\nMean average precision in %, by number of labels, with 95% intervals:\n"
        rows = (
            [
                name,
                *(f"{found['map'][i]:.1f} ± {found['margin'][i]:.1f}" for i in shown),
                f"{found['percent_ending_worse']:.1f}%",
            ]
            for name, found in methods.items()
        )
        yield from _table(["method", *(str(counts[i]) for i in shown), "ended worse"], rows)
        return
    for counted, word in _COUNTED.items():
        cuts = next(iter(methods.values()))[counted]
        margin = max(
            max(c["margin"]) for found in methods.values() for c in found[counted].values()
        )
        yield f"\nPrecision {word} the labelled pictures, by round (95% within ± {margin:.3f}):\n"
        header = [
            f"{cut.replace('_', ' ')}: {round}" if round == 1 else str(round)
            for cut, found in cuts.items()
            for round in range(1, len(found["precision"]) + 1)
        ]
        rows = (
            [
                name,
                *(f"{value:.3f}" for cut in found[counted].values() for value in cut["precision"]),
            ]
            for name, found in methods.items()
        )
        yield from _table(["method", *header], rows)


def _by_class(summary: Summary) -> Iterator[str]:
    methods = summary["methods"]
    yield f"\nAverage precision in % at {summary['labels'][-1]} labels:\n"
    rows = (
        [label, *(f"{found['by_class'][label][-1]:.1f}" for found in methods.values())]
        for label in next(iter(methods.values()))["by_class"]
    )
    yield from _table(["class", *methods], rows)


def _plot(
    path: Path,
    titles: tuple[str, str],
    positions: Sequence[float],
    lines: Iterable[tuple[str, Sequence[float], Sequence[float] | float]],
) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, values, margin in lines:
        axes.plot(positions, values, marker=".", label=name)
        axes.fill_between(
            positions, np.subtract(values, margin), np.add(values, margin), alpha=0.15
        )
    axes.set(xlabel=titles[0], ylabel=titles[1])
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def write_report(summary: Summary, folder: Path) -> None:
    methods, lines = summary["methods"].items(), list(overview(summary))
    if summary["protocol"] == "gosselin":
        lines += _by_class(summary)
        _plot(
            folder / "map.png",
            ("labels", "mean average precision (%)"),
            summary["labels"],
            ((name, found["map"], found["margin"]) for name, found in methods),
        )
        _plot(
            folder / "precision-recall.png",
            ("recall", f"precision at {summary['labels'][-1]} labels (%)"),
            summary["recalls"],
            ((name, found["precision_at_recall"], 0.0) for name, found in methods),
        )
    else:
        tops = [(name, found["without_labelled"]["top_20"]) for name, found in methods]
        _plot(
            folder / "precision.png",
            ("round", "precision at 20, without the labelled pictures"),
            range(1, len(tops[0][1]["precision"]) + 1),
            ((name, top["precision"], top["margin"]) for name, top in tops),
        )
    (folder / "results.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (folder / "results.json").write_text(json.dumps(summary, indent=1) + "\n")
