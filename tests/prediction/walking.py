"""Prediction done the slow and obvious way, on the records, and a way to compare outcomes."""

import warnings

import pureforest as pf
from pureforest.records.values import to_number


def leaf_of(tree, row):
    node = tree.root
    while isinstance(node, pf.Branch):
        cut, cell = node.split.question.cut, row[node.split.question.feature]
        if cell is None or cell != cell:
            child = cut.missing
        elif isinstance(cut, pf.AtMost):
            child = to_number(cell) > to_number(cut.threshold)
        elif isinstance(cut, pf.Groups):
            listing = (at for at, group in enumerate(cut.groups) if cell in group)
            child = next(listing, cut.otherwise)
        else:
            child = 0
        node = node.children[child]
    return node


def outcome(call):
    """What a call gives or raises, with its type, and the warnings that it issues."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except pf.DataError as error:
            return str(error)
    return result, type(result), [(str(each.message), each.filename) for each in caught]
