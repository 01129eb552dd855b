"""`Groups` cuts written out with a child for every category, so that none is searched for."""

import numpy as np

from pureforest.kernels.routing import FIRST_CATEGORY, Lookups, Tables
from pureforest.records.models import Tree
from pureforest.runtime.arrays import Array, Ints, offsets, read_only, spans

# A tree's tables may take this much memory for each cut, beyond what its lookups take.
_BYTES_PER_CUT = 256

NO_TABLES = Tables(read_only(np.zeros(1, np.int64)), read_only(np.zeros(0, np.uint8)))


def table_sizes(lookups: Lookups) -> Ints:
    """How many entries each cut needs: to one past the last category that it lists."""
    starts, stops = lookups.cuts["start"], lookups.cuts["stop"]
    last = np.append(-1, lookups.categories).take(stops * (stops > starts))
    sizes: Ints = last + FIRST_CATEGORY + 2
    return sizes


def tabulated(lookups: Lookups, cuts: Array, sizes: Ints) -> Array:
    """Tables of these sizes for these entries of `lookups.cuts`, end to end."""
    starts, lengths = offsets(sizes)[:-1], (cuts["stop"] - cuts["start"]).astype(np.int64)
    members = spans(cuts["start"].astype(np.int64), lengths)
    listed = lookups.children[members]
    most = max(each.max(initial=0) for each in (listed, cuts["missing"], cuts["otherwise"]))
    children = np.repeat(cuts["otherwise"].astype(np.min_scalar_type(most)), sizes)
    children[starts] = cuts["missing"]
    children[np.repeat(starts + FIRST_CATEGORY, lengths) + lookups.categories[members]] = listed
    return children


def tables_of(tree: Tree) -> Tables:
    """Tables for as many of the tree's cuts as there is room for, from the root down."""
    lookups = tree.packed.lookups
    room = _BYTES_PER_CUT * len(lookups.cuts) + sum(each.nbytes for each in lookups)
    sizes = table_sizes(lookups)
    sizes = sizes[sizes.cumsum() <= room]
    children = tabulated(lookups, lookups.cuts[: len(sizes)], sizes)
    if children.dtype != np.uint8:  # Some cut has hundreds of children.
        return NO_TABLES
    return Tables(read_only(offsets(sizes)), read_only(children))
