"""Charts of pruning paths, importances and reports."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, NullFormatter, StrMethodFormatter

from pureforest.errors import DataError, SettingsError, check_choice
from pureforest.evaluation.feature_importance import Importances
from pureforest.evaluation.metrics import Confusion
from pureforest.evaluation.reports import Report, class_in_focus, headline
from pureforest.evaluation.residuals import Residuals
from pureforest.evaluation.shares import Shares
from pureforest.pruning.steps import PruningCurve, PruningPath
from pureforest.reading.figures.canvas import axes_for, figure_of, lettering
from pureforest.reading.palette import BLUE, COLOURS, GREY, LONGEST_LABEL, ORANGE
from pureforest.reading.wording import figure, shortened, shown
from pureforest.records.values import counted

_MOST_MARKERS = 60
_MOST_ALPHAS = 25
_MOST_BARS = 30
_MOST_CLASSES = 30
_MOST_LINEAR_LEAVES, _FINE_TICKS_BELOW = 20, 2000
CHART_WIDTH, _CHARACTER_INCHES = 5.5, 0.09
_DARK_SHARE = 0.6
LINE_INCHES, _SMALL_CHARACTER_INCHES = 0.17, 0.075
_LINEAR_BELOW, _RARE = 0.001, 0.1


def draw_pruning(path: PruningPath | PruningCurve, ax: Axes | None = None) -> Figure:
    """Risk against size; for a curve, also the cross-validated error and the sizes it picks."""
    axes = axes_for(ax, figsize=(7, 5))
    few = len(path) <= _MOST_MARKERS
    style: dict[str, Any] = {"marker": "o" if few else "", "markersize": 4}
    axes.plot(path.leaves, path.risks, color=BLUE, label=f"training {path.measure}", **style)
    if isinstance(path, PruningCurve):
        errors, margins = np.array(path.errors), np.array(path.standard_errors)
        loss = f"1 - {path.score}" if path.score in ("accuracy", "auc") else path.score
        label = f"cross-validated {loss}, ± 1 standard error"
        axes.plot(path.leaves, errors, color=ORANGE, label=label, **style)
        axes.fill_between(path.leaves, errors - margins, errors + margins, fc=ORANGE, alpha=0.25)
        for name, step, dashes in (("best", path.best, "--"), ("one SE", path.within(), ":")):
            size = counted(step.leaves, "leaf", "leaves")
            label = f"{name}: {size}, alpha {step.alpha:.4g}"
            axes.axvline(step.leaves, color=GREY, linestyle=dashes, label=label)
        _legend(axes, is_alone=ax is None)
    largest = max(path.leaves)
    if largest > _MOST_LINEAR_LEAVES:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if largest < _FINE_TICKS_BELOW and ax is None else (1,))
        )
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        most = max(2, int(axes_inches(axes)[0] / 0.25))
        axes.xaxis.set_major_locator(FixedLocator(range(1, largest + 1), nbins=most))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    # A common factor would be written in the corner, across the first alpha.
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    measures = "risk" if isinstance(path, PruningCurve) else f"risk ({path.measure})"
    axes.set(xlabel="leaves", ylabel=measures, title="Cost-complexity pruning")
    axes.grid(alpha=0.3)
    _note_alphas(axes, path)
    return figure_of(axes)


def _note_alphas(axes: Axes, path: PruningPath | PruningCurve) -> None:
    """Along the top, the alpha at which each size takes over, for as many as have room."""
    places = axes.xaxis.get_transform().transform(np.array(path.leaves, float))
    room = min(_MOST_ALPHAS, axes_inches(axes)[0] / LINE_INCHES / 1.2)
    least_gap, noted = np.ptp(places) / room, [len(path) - 1]
    for step in reversed(range(len(path) - 1)):
        if places[step] - places[noted[-1]] >= least_gap:
            noted.append(step)
    top = axes.secondary_xaxis("top")
    alphas = [f"{path[step].alpha:.3g}" for step in noted]
    top.set_xticks([path[step].leaves for step in noted], alphas, rotation=90, fontsize="small")
    top.set_xticks([], minor=True)
    top.set_xlabel("alpha")


def draw_importances(importances: Importances, ax: Axes | None = None) -> Figure:
    """A bar for each of the most important features, and none for those that score 0."""
    scores = np.array(importances.scores)
    order = np.argsort(-scores, kind="stable")
    room = _MOST_BARS if ax is None else max(1, int(axes_inches(ax)[1] / LINE_INCHES) - 1)
    top = order[scores[order] != 0][: min(room, _MOST_BARS)]
    axes = _bar_chart(
        ax,
        _tick_labels(importances.names[each] for each in top),
        scores[top].tolist(),
        [importances.spreads[each] for each in top] if importances.spreads and len(top) else None,
    )
    zeros = int((scores == 0).sum())
    lesser = len(scores) - len(top) - zeros
    hidden = [counted(lesser, "lesser feature")] * bool(lesser)
    hidden += [f"{counted(zeros, 'feature')} at 0"] * bool(zeros)
    note = f"\nnot shown: {', '.join(hidden)}" if hidden else ""
    axes.set(xlabel=importances.measure + note, title="Importances")
    return figure_of(axes)


def draw_report(report: Report, kind: str | None = None, ax: Axes | None = None) -> Figure:
    """One kind of chart: by default the confusion matrix, or for regression the residuals."""
    offered = _CHARTS[report.task]
    kind = next(iter(offered)) if kind is None else kind
    check_choice("kind", kind, [each for kinds in _CHARTS.values() for each in kinds])
    if kind not in offered:
        raise SettingsError(
            f"kind={kind!r} does not suit {report.task}. Use {' or '.join(map(repr, offered))}."
        )
    draw, scores = offered[kind]
    axes, (target,), figures = draw(report, ax), _tick_labels([report.target]), headline(report)
    shown_scores = ", ".join(f"{name} {figures[name]}" for name in scores if name in figures)
    title = f"{target}, {counted(report.n_rows, 'row')}\n{shown_scores}"
    axes.set_title(title, fontsize="medium", **lettering([title]))
    return figure_of(axes)


def _roc_chart(report: Report, ax: Axes | None) -> Axes:
    """The curve of the class of interest, or else of each of the heaviest against the rest."""
    shares, focus = cast("Shares", report.shares), class_in_focus(report)
    heaviest = np.argsort(-np.array(list(report.support.values())), kind="stable")
    positions = sorted(heaviest[: len(COLOURS)].tolist()) if focus is None else [focus]
    curves = {each: curve for each in positions if (curve := shares.roc(each))}
    if not curves:
        raise DataError("A ROC curve needs rows both of a class and of others. Score more rows.")
    axes = axes_for(ax, figsize=(5, 5.4))
    names = _tick_labels(report.classes[each] for each in curves)
    for (position, curve), name, colour in zip(curves.items(), names, COLOURS, strict=False):
        axes.plot(*curve, color=colour, label=f"AUC {shares.auc([position]):.3f}: {name}")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    axes.set(xlabel="false positive rate", ylabel="true positive rate (recall)")
    axes.grid(alpha=0.3)
    _legend(axes, is_alone=ax is None)
    return axes


def _calibration_chart(report: Report, ax: Axes | None) -> Axes:
    """A point for each bin, with its weight as area. A rare class gets logarithmic axes."""
    bins, axes = report.calibration, axes_for(ax, figsize=(5, 5))
    weight, said, seen = np.array([(x.weight, x.predicted, x.observed) for x in bins]).T
    axes.plot(said, seen, color=BLUE, linewidth=1)
    axes.scatter(said, seen, 12 + 200 * weight / weight.max(), BLUE, clip_on=False, zorder=3)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    if bins[0].label is not None and np.average(seen, weights=weight) < _RARE:
        axes.set_xscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.5)
        axes.set_yscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    (subject,) = _tick_labels(["each class" if bins[0].label is None else bins[0].label])
    axes.set_xlabel(f"predicted share of {subject}", **lettering([subject]))
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel="observed rate")
    axes.tick_params(pad=7)
    axes.grid(alpha=0.3)
    return axes


def _residuals_chart(report: Report, ax: Axes | None) -> Axes:
    points, axes = cast("Residuals", report.tally).points, axes_for(ax, figsize=(6, 4.5))
    opacity = float(np.clip(10 / len(points) ** 0.5, 0.15, 0.8))
    axes.scatter(points[:, 0], points[:, 1], 14, BLUE, alpha=opacity, linewidths=0)
    axes.axhline(0, color=GREY, linestyle=":")
    sample = f"\n{len(points):,} of the rows are drawn" if len(points) < report.n_rows else ""
    axes.set(xlabel=f"predicted{sample}", ylabel="actual - predicted")
    axes.locator_params(axis="x", nbins=max(2, int(axes_inches(axes)[0] / 0.9)))
    return axes


def _legend(axes: Axes, is_alone: bool) -> None:
    """Below a chart that has the figure to itself, where it can hide nothing."""
    handles, labels = axes.get_legend_handles_labels()
    columns = 2 if 2 * (text_inches(labels) + 0.3) < figure_of(axes).get_figwidth() + 1 else 1
    if is_alone:
        below: Any = "outside lower center"
        legend = axes.figure.legend(
            handles, labels, loc=below, ncols=columns, frameon=False, fontsize="small"
        )
    else:
        legend = axes.legend(handles, labels, fontsize="small")
    for text in legend.get_texts():
        text.update(lettering(labels))


def axes_inches(axes: Axes) -> tuple[float, float]:
    """The width and height in inches, as they stand before any layout."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def _tick_labels(values: Iterable[object]) -> list[str]:
    return [shortened(shown(value), LONGEST_LABEL) for value in values]


def text_inches(labels: list[str]) -> float:
    """Room for the longest label, where any character beyond ASCII may be twice as wide."""
    return _CHARACTER_INCHES * max(
        (len(each) * (1 if each.isascii() else 2) for each in labels), default=0
    )


def _bar_chart(
    ax: Axes | None, labels: list[str], lengths: list[float], spreads: list[float] | None = None
) -> Axes:
    size = CHART_WIDTH + text_inches(labels), 1.5 + 0.28 * len(labels)
    axes = axes_for(ax, figsize=size)
    bars = axes.barh(range(len(labels)), lengths, xerr=spreads, color=BLUE, ecolor=ORANGE)
    axes.bar_label(bars, list(map(figure, lengths)), padding=3, fontsize="small")
    axes.set_yticks(range(len(labels)), labels, **lettering(labels))
    axes.use_sticky_edges = min(lengths, default=0) >= 0
    axes.margins(x=0.22)
    axes.locator_params(axis="x", nbins=max(2, int(axes_inches(axes)[0] / 0.9)))
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _confusion_chart(report: Report, ax: Axes | None) -> Axes:
    """Past the limit, the lightest classes share a last row and column."""
    tally = cast("Confusion", report.tally)
    cell = 0.1 + _SMALL_CHARACTER_INCHES * max(
        len(figure(x)) for x in (report.weight, *tally.weights)
    )
    room = _MOST_CLASSES if ax is None else max(2, int(0.7 * min(axes_inches(ax)) / cell))
    size = min(len(tally.classes), _MOST_CLASSES, room)
    named = size if size == len(tally.classes) else size - 1
    heaviest = np.sort(np.argsort(-tally.totals(tally.actual), kind="stable")[:named])
    labels = _tick_labels(tally.classes[each] for each in heaviest)
    labels += [f"({len(tally.classes) - named:,} others)"] * (size - named)
    place = np.full(len(tally.classes), named)
    place[heaviest] = np.arange(named)
    matrix = np.zeros((size, size))
    np.add.at(matrix, (place[tally.actual], place[tally.predicted]), tally.weights)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals, totals, 1)

    cells = {(row, column): figure(matrix[row, column]) for row, column in np.argwhere(matrix)}
    side, margin = max(3, size * (0.12 + text_inches(list(cells.values())))), text_inches(labels)
    upright = margin > (side if ax is None else 0.7 * min(axes_inches(ax))) / size
    inches = side + margin + 2, side + (margin if upright else 0) + 1.4
    axes = axes_for(ax, figsize=inches, layout="compressed")
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.figure.colorbar(image, ax=axes, label="share of the actual class")
    for (row, column), text in cells.items():
        ink = "white" if shares[row, column] > _DARK_SHARE else "black"
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize="small")
    font = lettering(labels)
    axes.set_xticks(range(size), labels, rotation=90 if upright else 0, **font)
    axes.set_yticks(range(size), labels, **font)
    axes.set(xlabel="predicted", ylabel="actual")
    return axes


# For each task, each kind of chart and the scores in its title. The first is the default.
_CHARTS = {
    "classification": {
        "confusion": (_confusion_chart, ["accuracy", "cost"]),
        "roc": (_roc_chart, ["auc"]),
        "calibration": (_calibration_chart, ["brier", "log_loss"]),
    },
    "regression": {"residuals": (_residuals_chart, ["rmse", "mae", "r2"])},
}
