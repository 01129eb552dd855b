"""Which features a node searches, and which of them wins."""

from pureforest.kernels.arrays import Array, Ints, at
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.scoring import NOTHING
from pureforest.kernels.summarizing import TIE
from pureforest.kernels.workspace import Focus, Rules, Scratch

NO_FEATURE = -1
_CONSTANTS_PER_FEATURE = 3
_LOW_BITS = (1 << 32) - 1
# C4.5 lets a gain fall this many bits short of the average.
_AVERAGE_SLACK = 1e-3


@inlined
def _scramble(number: int) -> int:
    """Mix 32 bits. The factors are below 2**31, so that no product overflows."""
    number &= _LOW_BITS
    number = (number ^ number >> 16) * 0x21F0AAAD & _LOW_BITS
    number = (number ^ number >> 15) * 0x735A2D97 & _LOW_BITS
    return number ^ number >> 15


@inlined
def draw_feature(rules: Rules, scratch: Scratch, focus: Focus, drawn: int) -> None:
    """Shuffle one more feature into `scratch.draws`, by the tree's seed and the node's slice."""
    node_seed = _scramble(_scramble(rules.seed + focus.start) + focus.size)
    remaining = len(scratch.draws) - drawn
    other = drawn + (_scramble(node_seed + drawn * 0x61C88647) * remaining >> 32)
    scratch.swaps[at(drawn)] = other
    _swap(scratch.draws, drawn, other)


@inlined
def has_drawn_enough(rules: Rules, focus: Focus, drawn: int, varying: int, best: float) -> bool:
    """Features that are constant in the node count for little, and some feature must gain."""
    counted = max(varying, drawn // _CONSTANTS_PER_FEATURE)
    return counted >= rules.max_features and best > max(focus.min_gain, focus.tolerance)


@inlined
def put_back_features(scratch: Scratch, drawn: int) -> None:
    """Undo the shuffle, so that no node's draw depends on which node came before."""
    for place in range(drawn - 1, -1, -1):
        _swap(scratch.draws, place, scratch.swaps[at(place)])


@inlined
def _swap(draws: Ints, one: int, other: int) -> None:
    draws[at(one)], draws[at(other)] = draws[at(other)], draws[at(one)]


@inlined
def choose_feature(rules: Rules, focus: Focus, findings: Array, searched: Ints) -> int:
    """The last searched feature among those that tie for the greatest merit, or gain ratio.

    In a forest a tie goes first to the widest margin: small nodes tie often, and it guesses better.
    """
    best = NOTHING
    for i in range(len(searched)):
        best = max(best, findings[at(searched[i])]["merit"])
    if not best > focus.min_gain:
        return NO_FEATURE
    if rules.by_ratio and best > focus.tolerance:
        return _choose_by_ratio(focus, findings, searched)
    widest, winner = 0.0, NO_FEATURE
    for i in range(len(searched)):
        finding = findings[at(searched[i])]
        margin = finding["margin"] if rules.max_features else 0.0
        if finding["merit"] >= best - focus.tolerance and margin >= widest:
            widest, winner = margin, searched[i]
    return winner


@spliced
def _choose_by_ratio(focus: Focus, findings: Array, searched: Ints) -> int:
    """Only gains of at least the average compete, or a lopsided split would win on a trifle."""
    total, counted = 0.0, 0
    for i in range(len(searched)):
        merit = findings[at(searched[i])]["merit"]
        if merit >= -focus.tolerance:
            total, counted = total + merit, counted + 1
    enough = total / counted - _AVERAGE_SLACK * focus.tally
    best, winner = NOTHING, NO_FEATURE
    for i in range(len(searched)):
        finding = findings[at(searched[i])]
        if finding["merit"] >= enough and finding["merit"] > max(focus.min_gain, focus.tolerance):
            ratio = finding["merit"] / max(finding["split_entropy"], finding["merit"])
            if ratio >= best - TIE:
                best, winner = max(best, ratio), searched[i]
    return winner
