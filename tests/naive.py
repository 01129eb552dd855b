"""A slow, obviously right builder: the oracle that the engine is checked against.

It works on plain rows, tries every question by making its partition, and shares no code with the
engine. A row is `(cells, target, weight)`, with `None` for a missing cell.
"""

import itertools
import math
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache

import pureforest as pf

TIE = 1e-12
ONE = 2**1074  # Every float is a whole number of the least one.


def rows_of(data):
    """The rows of a dataset that have any weight. Ordered values stay as floats."""
    columns = {}
    for position, feature in enumerate(data.schema.features):
        columns[feature.name] = [
            None if math.isnan(x) else feature.categories[int(x)] if feature.categories else x
            for x in data.columns.values(position).tolist()
        ]
    pairs = zip(data.target.tolist(), data.weights.tolist(), strict=True)
    return [
        ({name: column[i] for name, column in columns.items()}, target, weight)
        for i, (target, weight) in enumerate(pairs)
        if weight > 0
    ]


def weight(rows):
    return math.fsum(each for _, _, each in rows)


def mean(rows):
    return math.fsum(target * each for _, target, each in rows) / weight(rows)


@cache
def exact(number):
    return int(Fraction(number) * ONE)


@cache
def exact_moment(target, weight, power):
    return exact(weight) * exact(target) ** power


def impurity(rows, criterion):
    """In exact integers, but for logarithms, so that it holds for weights of any sizes."""
    total = sum(exact(each) for _, _, each in rows)
    if criterion == "squared_error":
        first, second = (sum(exact_moment(y, w, k) for _, y, w in rows) for k in (1, 2))
        return (second * total - first**2) / (total * ONE) ** 2
    if criterion == "poisson":
        with localcontext(prec=90):
            pairs = [(Decimal(y), Decimal(w)) for _, y, w in rows]
            whole = sum(w for _, w in pairs)
            rate = sum(y * w for y, w in pairs) / whole
            is_constant = len({y for y, _ in pairs}) == 1
            return (
                0.0
                if is_constant
                else float(sum(w * y * (y / rate).ln() for y, w in pairs if y) / whole)
            )
    labels = {target for _, target, _ in rows}
    parts = [sum(exact(w) for _, y, w in rows if y == label) for label in labels]
    if criterion == "gini":
        return sum(part * (total - part) for part in parts) / total**2
    return sum(part / total * math.log1p((total - part) / part) for part in parts) / math.log(2)


def remaining(rows, parts, criterion):
    whole = weight(rows)
    return sum(weight(part) / whole * impurity(part, criterion) for part in parts)


def gain(rows, parts, criterion):
    return impurity(rows, criterion) - remaining(rows, parts, criterion)


def reaches(rows, limit, data):
    """Whether rows meet a size limit: a share of the weight, or rows, whole weights counting."""
    if limit < 1:
        return weight(rows) >= limit * math.fsum(data.weights) * (1 - TIE)
    weights = data.weights.tolist()
    are_whole = all(each % 1 == 0 for each in weights) and sum(weights) < 2**53
    return (weight(rows) if are_whole else len(rows)) >= limit


def threshold(low, high):
    if low == -math.inf:
        return 0.0 if high == math.inf else math.nextafter(high, -math.inf)
    if high == math.inf:
        return low
    middle, leeway = (low + high) / 2, (high - low) * 0.01
    if math.isinf(middle):
        middle = low / 2 + high / 2
    if math.isinf(leeway):
        leeway = high * 0.01 - low * 0.01
    places = next(n for n in itertools.count() if abs(round(middle, n) - middle) <= leeway)
    return round(middle, places) if low <= round(middle, places) < high else low


def child_of(cut, cell):
    if cell is None:
        return cut.missing
    match cut:
        case pf.AtMost(limit):
            return 0 if cell <= pf.records.values.to_number(limit) else 1
        case pf.Groups(groups, _, otherwise):
            return next((i for i, group in enumerate(groups) if cell in group), otherwise)
    return 0


def partition(rows, question):
    cut, name = question.cut, question.feature
    children = {cell: child_of(cut, cell) for cell in {row[0][name] for row in rows}}
    return [[row for row in rows if children[row[0][name]] == i] for i in range(cut.arity)]


def groupings(values, categories):
    if categories == "multiway":
        return [[[value] for value in values]]
    sizes = [1] if categories == "one_vs_rest" else range(1, len(values) // 2 + 1)
    firsts = [first for size in sizes for first in itertools.combinations(values, size)]
    return [[first, [value for value in values if value not in first]] for first in firsts]


def cuts(rows, feature, categories):
    """Every cut on a feature, from the least preferred in a tie to the most."""
    cells = [row[0][feature.name] for row in rows]
    order = feature.categories.index if feature.categories else None
    values = sorted({cell for cell in cells if cell is not None}, key=order)
    if feature.kind == "category":
        for groups in groupings(values, categories) if len(values) > 1 else []:
            yield from (pf.Groups(groups, missing) for missing in range(len(groups)))
    for low, high in itertools.pairwise(values if feature.kind != "category" else []):
        for missing in (1, 0):
            if feature.kind == "ordinal":
                edge = int(threshold(order(low), order(high))) + 1
                yield pf.Groups([feature.categories[:edge], feature.categories[edge:]], missing)
            else:
                yield pf.AtMost(threshold(low, high), missing)
    if values and None in cells:
        yield pf.Present()


def is_allowed(parts, question, data, settings, bounds):
    if not all(reaches(part, settings.min_samples_leaf, data) for part in parts):
        return False
    if settings.criterion == "poisson" and not all(map(mean, parts)):
        return False
    if not settings.monotone:
        return True
    means = [mean(part) for part in parts]
    direction = direction_of(question, settings)
    return all(bounds[0] <= each <= bounds[1] for each in means) and (
        direction * (means[1] - means[0]) >= 0
    )


def direction_of(question, settings):
    ordered = not isinstance(question.cut, pf.Present)
    return dict(settings.monotone).get(question.feature, 0) if ordered else 0


def child_bounds(parts, question, settings, bounds):
    direction = direction_of(question, settings)
    if not direction:
        return [bounds] * len(parts)
    middle = (mean(parts[0]) + mean(parts[1])) / 2
    return [(bounds[0], middle), (middle, bounds[1])][::direction]


def best_questions(rows, data, settings, depth, bounds=(-math.inf, math.inf)):
    """The questions that tie for the best gain, the preferred one last; none for a leaf."""
    if (
        len({target for _, target, _ in rows}) == 1
        or depth == settings.max_depth
        or not reaches(rows, settings.min_samples_split, data)
    ):
        return []
    before = impurity(rows, settings.criterion)
    tolerance = TIE * before
    least = -math.inf if settings.min_gain is None else settings.min_gain + tolerance
    scored = []
    for feature in data.schema.features:
        for cut in cuts(rows, feature, settings.categories):
            question = pf.Question(feature.name, cut)
            parts = partition(rows, question)
            if is_allowed(parts, question, data, settings, bounds):
                scored.append((before - remaining(rows, parts, settings.criterion), question))
    best = max((each for each, _ in scored), default=-math.inf)
    return [question for each, question in scored if each >= best - tolerance and best > least]


def build(rows, data, settings, depth=0):
    """A tree as nested `(feature, threshold, children)`, with `None` for a leaf."""
    questions = best_questions(rows, data, settings, depth)
    if not questions:
        return None
    question = questions[-1]
    children = tuple(build(part, data, settings, depth + 1) for part in partition(rows, question))
    return question.feature, getattr(question.cut, "threshold", None), children
