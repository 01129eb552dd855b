"""LightGBM's text format as a `Boosted` model."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise, product
from math import isfinite
from typing import Any

import msgspec
import numpy as np
from attrs import evolve

from pureforest.errors import FormatError, SettingsError
from pureforest.importing import schemas
from pureforest.importing.boosting import boosted_model
from pureforest.importing.schemas import Categories, Coding
from pureforest.importing.sources import file_content, is_path, reporting_damage, unmatched
from pureforest.importing.trees import (
    SourceTrees,
    bitset_members,
    leaf_moments,
)
from pureforest.kernels.decimals import widened
from pureforest.pipeline import verb
from pureforest.records.limits import MAX_CLASSES
from pureforest.records.models import Boosted, Link
from pureforest.records.schema import Range
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, offsets
from pureforest.tables.roles import DEFAULT_TARGET

_Section = dict[str, str]

_OBJECTIVES: dict[Link, str] = {
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg",
    "log": "poisson gamma tweedie",
    "logit": "binary cross_entropy",
    "softmax": "multiclass",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}
# LightGBM reads a cell of this size or less as 0.
_TINY = float(np.float32(1e-35))
_BELOW_TINY = np.nextafter(-_TINY, -1)
# A node's `decision_type` has two flags, and above them the cells that count as missing.
_CATEGORICAL, _MISSING_LEFT, _MISSING_SHIFT = 1, 2, 2
_NONE, _ZERO_OR_NAN, _NAN = range(3)
_GIVE_CATEGORIES = (
    "Pass categories={name: frame[name].cat.categories, ...} for every categorical column, ordered "
    "or not."
)


@verb
def from_lightgbm(
    source: Any,
    /,
    *,
    feature_names: Sequence[str] | None = None,
    target: str = DEFAULT_TARGET,
    classes: Iterable[Any] | None = None,
    categories: Categories = None,
) -> Boosted:
    """A LightGBM estimator, `Booster` or saved text file as a model that predicts the same.

    Every row reaches the same leaves. A file needs no LightGBM. The options are `from_xgboost`'s.
    LightGBM writes the spaces in a name as underscores, and a table may have either.

    >>> from lightgbm import LGBMRegressor
    >>> fitted = LGBMRegressor(n_estimators=3, verbose=-1).fit([[1], [3]] * 30, [2, 5] * 30)
    >>> from_lightgbm(fitted, feature_names=["diameter"], target="price")
    <Boosted for 'price': 3 trees, identity link>
    """
    content = _content(source)
    with reporting_damage(source, "LightGBM"):
        header, trees, footer = _sections(content.decode())
        link, scale, margins = _link(header, len(trees))
        recorded, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
        if not len(recorded) == len(infos) == int(header["max_feature_idx"]) + 1:
            raise FormatError("It does not name and describe each feature once.")
        is_unnamed = all(name == f"Column_{at}" for at, name in enumerate(recorded))
        names = schemas.names_for(len(infos), [] if is_unnamed else recorded, feature_names)
        coding = _coding(infos, footer, names, schemas.given_coding(names, categories))
        labels = schemas.classes_for({"logit": 2, "softmax": margins}.get(link, 0), source, classes)
        ordered = {at for at in coding if infos[at].startswith("[")}
        schema = schemas.schema_for(names, target, labels, coding, ordered)
        ranges = [None if at in coding else _range(info) for at, info in enumerate(infos)]
        schema = evolve(schema, ranges=ranges, binary_float32=True)
        # The first trees hold the starting margins.
        return boosted_model(
            schema, coding, trees, partial(_source_trees, scale), [0] * margins, link
        )


def _content(source: Any) -> bytes:
    if is_path(source):
        return file_content(source)
    booster = source.booster_ if hasattr(type(source), "booster_") else source
    if not hasattr(booster, "model_to_string"):
        raise TypeError(
            "from_lightgbm takes a fitted LightGBM estimator, a Booster or the path of a text "
            f"file; got {type(source).__name__}."
        )
    # This ends at the best iteration, as `predict` does.
    return str(booster.model_to_string()).encode()


def _sections(text: str) -> tuple[_Section, list[_Section], str]:
    """The header and the trees, as their keys and values, and the text after them."""
    if text.lstrip().startswith("{"):
        raise FormatError("It is JSON, where the text that save_model writes is needed.")
    body, ending, footer = text.replace("\r\n", "\n").partition("\nend of trees\n")
    # The categories' names come last, so a file that is cut before them must not pass.
    if not (ending and re.search(r"\nend of parameters\n(\Z|\s*pandas_categorical:)", footer)):
        raise FormatError("It is cut short, or is another kind of file.")
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.split("\n"))
        for part in body.split("\nTree=")
    )
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(trees):
        raise FormatError("It does not hold as many trees as it declares.")
    return header, trees, footer


def _link(header: _Section, n_trees: int) -> tuple[Link, float, int]:
    """The link, what each leaf's value is multiplied by before it, and the number of margins."""
    objective, *words = header.get("objective", "custom").split(" ")
    if objective == "custom":
        raise unmatched("a custom objective", "Its link is not known.")
    if objective not in _LINKS or "sqrt" in words:
        raise unmatched(f"the objective {header['objective']!r}")
    margins = int(header["num_tree_per_iteration"])
    if not 0 < margins <= MAX_CLASSES or n_trees % margins:
        raise FormatError(f"Its {n_trees} trees are not whole rounds of {margins}.")
    scale = float(dict(word.partition(":")[::2] for word in words).get("sigmoid", 1))
    rounds = max(n_trees // margins, 1) if "average_output" in header else 1
    return _LINKS[objective], scale / rounds, margins


def _range(info: str) -> Range | None:
    """A numeric feature is described as [least:greatest]."""
    if not info.startswith("["):
        return None
    least, greatest = map(float, info.strip("[]").split(":"))
    return (least, greatest) if isfinite(least + greatest) and least <= greatest else None


def _coding(infos: Sequence[str], footer: str, names: Sequence[str], given: Coding) -> Coding:
    """A categorical feature is described by its codes, and a constant one as "none"."""
    codes = {
        at: sorted({code for code in map(int, info.split(":")) if code >= 0})
        for at, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    found = re.search(r"^pandas_categorical:(.*)", footer, re.MULTILINE)
    lists = msgspec.convert(json.loads(found[1]), list[list[Label]] | None) if found else None
    named = _placed(lists, infos, codes, footer, given) if lists else {}
    return schemas.completed_coding(names, codes, named, given)


def _placed(
    lists: list[list[Label]],
    infos: Sequence[str],
    codes: dict[int, list[int]],
    footer: str,
    given: Coding,
) -> Coding:
    """The column that each list of pandas' categories belongs to, which LightGBM does not record.

    The lists are in the order of their columns. An ordered column counts as numeric, so they are
    tried on every column that could hold their codes, and just one way must fit.
    """
    named = list(map(schemas.by_code, lists))
    if len(given) >= len(named):
        return {}
    if any(map(_may_be_float32, lists)):
        raise SettingsError(
            "LightGBM does not record whether categories such as 0.10000000149 were float32, which "
            f"here would be named 0.1. {_GIVE_CATEGORIES}"
        )
    stated = re.search(r"^\[categorical_feature: ([\d,]+)\]", footer, re.MULTILINE)
    categorical = {*codes, *map(int, stated[1].split(",") if stated else ())}
    varying = {at for at, info in enumerate(infos) if info != "none"}

    def fits(columns: set[int], at: int, categories: dict[int, Label]) -> bool:
        if at in given:
            return given[at] == categories
        ends: Any = codes.get(at, _range(infos[at]) or [-1]) if at in varying else ()
        return at in columns and all(end % 1 == 0 and 0 <= end < len(categories) for end in ends)

    # The likeliest first: the categorical columns, all of them, and no others.
    candidates = categorical, categorical | varying, set(range(len(infos)))
    for columns, required in product(candidates, (categorical | given.keys(), set[int]())):
        if ways := _placements(named, infos, partial(fits, columns), required):
            break
    if len(ways) != 1:
        raise SettingsError(
            "LightGBM does not record which columns its lists of categories belong to, and here it "
            f"cannot be told. {_GIVE_CATEGORIES}"
        )
    return ways[0]


def _may_be_float32(categories: list[Label]) -> bool:
    """Whether these could be float32 values, and would then have other names."""
    floats = np.array([each for each in categories if type(each) is float])
    with np.errstate(over="ignore"):
        narrow = floats.astype(np.float32)
    return np.array_equal(narrow, floats) and not np.array_equal(widened(narrow), floats)


def _placements(
    named: Sequence[dict[int, Label]],
    infos: Sequence[str],
    fits: Callable[[int, dict[int, Label]], bool],
    required: set[int],
) -> list[Coding]:
    """Up to two ways to give the lists, in order, to columns that include the `required` ones."""
    ways: list[list[Coding]] = [[{}], *([] for _ in named)]  # By the number of lists placed.
    for at, info in enumerate(infos):
        for count in reversed(range(len(ways))):
            options = [] if at in required else ways[count]
            if count and ways[count - 1] and fits(at, named[count - 1]):
                placed = {} if info == "none" else {at: named[count - 1]}
                options = options + [{**way, **placed} for way in ways[count - 1]]
            ways[count] = options[:1] + [way for way in options if way != options[0]][:1]
    return ways[-1]


def _numbers(
    trees: Sequence[_Section], key: str, counts: Iterable[int], kind: type = np.int64
) -> Array:
    """Each tree's values for a key, end to end."""
    words: list[str] = []
    for tree, count in zip(trees, counts, strict=True):
        own = tree[key].split() if count else []
        if len(own) != count:
            raise FormatError(f"{key} has {len(own)} values, not {count}.")
        words += own
    return np.array(words, kind)


def _source_trees(scale: float, trees: Sequence[_Section]) -> SourceTrees:
    """LightGBM numbers branches and leaves apart. Here a tree's leaves follow its branches."""
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise unmatched("linear leaves", "Fit with linear_tree=False.")
    leaves = [int(tree["num_leaves"]) for tree in trees]
    value, branches = _numbers(trees, "leaf_value", leaves, np.float64), [n - 1 for n in leaves]
    cover = _numbers(list(map(_counted, trees, branches)), "leaf_count", leaves)
    children = np.column_stack(
        [_numbers(trees, f"{side}_child", branches) for side in ("left", "right")]
    )
    kind = _numbers(trees, "decision_type", branches)
    threshold = _numbers(trees, "threshold", branches, np.float64)
    grouped = kind & _CATEGORICAL > 0
    moved, missing_second = _cuts(threshold, np.where(grouped, _NAN << _MISSING_SHIFT, kind))
    counts, owner = np.array(branches), np.arange(len(trees)).repeat(branches)
    # Each branch comes after the leaves of all earlier trees.
    nodes = np.arange(len(owner)) + offsets(counts + 1)[owner]
    is_leaf = np.ones(len(nodes) + len(value), bool)
    is_leaf[nodes] = False

    def filled(places: Array, column: Array, elsewhere: int = -1) -> Array:
        whole = np.full((len(is_leaf), *column.shape[1:]), elsewhere, column.dtype)
        whole[places] = column
        return whole

    sets: dict[int, Ints] = {}
    for at in dict.fromkeys(owner[grouped].tolist()):
        own = grouped & (owner == at)
        sets |= _sets(trees[at], nodes[own], threshold[own])
    return SourceTrees(
        sizes=(2 * counts + 1).tolist(),
        children=filled(nodes, np.where(children < 0, counts[owner, None] + ~children, children)),
        feature=filled(nodes, _numbers(trees, "split_feature", branches)),
        threshold=filled(nodes, moved),
        missing_second=filled(nodes, missing_second),
        summary=filled(is_leaf, leaf_moments(cover, value * scale), 0),
        sets=sets,
    )


def _counted(tree: _Section, branches: int) -> _Section:
    """A lone leaf may have no count."""
    return tree if branches or tree.get("leaf_count", "0") not in ("", "0") else {"leaf_count": "1"}


def _cuts(threshold: Floats, kind: Ints) -> tuple[Floats, Flags]:
    """Thresholds that keep tiny cells with 0, and whether missing cells go to the right."""
    missing, default_second = kind >> _MISSING_SHIFT, kind & _MISSING_LEFT == 0
    if ((missing < _NONE) | (missing > _NAN)).any():
        raise FormatError("A node has an unknown decision_type.")
    zero_second = np.where(missing == _ZERO_OR_NAN, default_second, threshold < 0)
    beside_zero = (threshold >= _BELOW_TINY) & (threshold <= _TINY)
    if np.any(~beside_zero & (zero_second != (threshold < 0))):
        raise unmatched(
            "zero_as_missing, which here parts 0 from the numbers on both sides of it",
            "Make the zeros NaN, and fit without that option.",
        )
    moved = np.where(beside_zero, np.where(zero_second, _BELOW_TINY, _TINY), threshold)
    return moved, np.where(missing == _NAN, default_second, zero_second)


def _sets(tree: _Section, nodes: Ints, places: Floats) -> dict[int, Ints]:
    """The codes that go left. Such a node's threshold is the place of its bitset."""
    edges = _numbers([tree], "cat_boundaries", [max(int(tree["num_cat"]), 0) + 1]).tolist()
    words = _numbers([tree], "cat_threshold", edges[-1:], np.uint32)
    sets = [bitset_members(words[start:stop]) for start, stop in pairwise(edges)]
    if sorted([0, *edges[1:]]) != edges or not np.isin(places, range(len(sets))).all():
        raise FormatError("A node's categories do not exist.")
    return {node: sets[int(place)] for node, place in zip(nodes.tolist(), places, strict=True)}
