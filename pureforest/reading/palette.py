"""Colours, the bar that stands for a node's estimate, and its legend."""

from heapq import nlargest
from typing import NamedTuple

from attrs import frozen

from pureforest.reading.conclusions import Conclusion, mean_text
from pureforest.reading.wording import shortened, shown
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Tree
from pureforest.records.summaries import Moments
from pureforest.records.values import counted

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE = "#0072B2", "#E69F00"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
GREY = "#999999"
TRACK = "#DDDDDD"
INK, FAINT_INK, EDGE, PAPER, LEAF_PAPER = "#1A1A1A", "#505050", "#888888", "#FFFFFF", "#F2F2F2"
LONGEST_LABEL = 40
_LEAST_SHARE, _WIDEST_SPREAD = 1e-9, 1e150  # Less is rounding; more overflows when squared.


class BarPart(NamedTuple):
    share: float
    colour: str


@frozen
class Palette:
    """The classes that have a colour, by position; or for regression the range of the means."""

    coloured: dict[int, str]
    means: tuple[float, float]
    legend: tuple[tuple[str, str], ...]

    def bar(self, conclusion: Conclusion) -> list[BarPart]:
        """The parts of the bar from its left end. None is empty, and they may leave some over."""
        if isinstance(conclusion.summary, Moments):
            # Halved, so that the difference of two floats cannot overflow.
            least, most = (each / 2 for each in self.means)
            filled = (
                (float(conclusion.prediction) / 2 - least) / (most - least) if least < most else 1
            )
            return [BarPart(filled, BLUE)] * (filled > _LEAST_SHARE)
        estimate = conclusion.estimate
        shares = estimate if isinstance(estimate, tuple) else conclusion.summary.shares
        own = [shares[each] for each in self.coloured]
        pairs = zip([*own, 1 - sum(own)], [*self.coloured.values(), GREY], strict=True)
        return [BarPart(share, colour) for share, colour in pairs if share > _LEAST_SHARE]


def palette_of(tree: Tree) -> Palette:
    """The heaviest classes get the colours, in class order, and any others share grey."""
    classes = tree.schema.classes
    if not classes:
        estimates = node_estimates(tree)
        means = float(estimates.min()), float(estimates.max())
        spread = min(means[1] - means[0], _WIDEST_SPREAD)
        least, most = (mean_text(each, spread**2) for each in means)
        name = "mean" if tree.packed.estimates is None else "estimate"
        return Palette({}, means, ((f"{name}, from {least} to {most}", BLUE),))
    heaviest = nlargest(len(COLOURS), range(len(classes)), key=tree.packed.summary[0].item)
    coloured = dict(zip(sorted(heaviest), COLOURS, strict=False))
    legend = [(shortened(shown(classes[each]), LONGEST_LABEL), coloured[each]) for each in coloured]
    if rest := len(classes) - len(coloured):
        legend.append((counted(rest, "other class", "other classes"), GREY))
    return Palette(coloured, (0, 0), tuple(legend))
