"""XGBoost's JSON as a `Boosted` model."""

import json
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from math import log
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from attrs import evolve
from msgspec import Meta, Struct

from pureforest.errors import FormatError, SettingsError
from pureforest.importing import schemas
from pureforest.importing.boosting import boosted_model
from pureforest.importing.schemas import Categories
from pureforest.importing.sources import file_content, is_path, reporting_damage, unmatched
from pureforest.importing.trees import SourceTrees, float64_thresholds, leaf_moments
from pureforest.pipeline import verb
from pureforest.records.limits import MAX_CLASSES
from pureforest.records.models import Boosted, Link
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array
from pureforest.tables.roles import DEFAULT_TARGET

_OBJECTIVES: dict[Link, str] = {
    "identity": "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror "
    "reg:absoluteerror reg:quantileerror binary:logitraw rank:pairwise rank:ndcg rank:map",
    "log": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "logit": "binary:logistic reg:logistic",
    "softmax": "multi:softprob multi:softmax",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}
# XGBoost keeps a starting share this far from 0 and 1.
_LEAST_SHARE = 1e-6
# Unnamed codes count up from 0, so one below this that no tree lists is not taken for unseen.
_SMALL_CODES = 10_000
_Code = Annotated[int, Meta(ge=0)]


class _Tree(Struct):
    tree_param: dict[str, str]
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]  # At a leaf, its value.
    default_left: list[int | bool]
    sum_hessian: list[float]
    split_type: list[int] = []
    categories: list[_Code] = []
    categories_nodes: list[int] = []
    categories_segments: list[int] = []
    categories_sizes: list[int] = []


class _Names(Struct):
    """A feature's categories: numbers, or signed bytes with the `offsets` at which texts start."""

    values: list[int | float]
    offsets: list[int] = []


class _Cats(Struct):
    enc: list[_Names] = []


class _Trees(Struct):
    """A linear booster has none of these."""

    trees: list[_Tree] = []
    tree_info: list[int] = []
    gbtree_model_param: dict[str, str] = {}
    iteration_indptr: list[int] = []
    cats: _Cats = msgspec.field(default_factory=_Cats)


class _Booster(Struct):
    """DART may keep its model in an inner booster."""

    name: str
    model: _Trees = msgspec.field(default_factory=_Trees)
    gbtree: "_Booster | None" = None
    weight_drop: list[float] | None = None


class _Learner(Struct):
    learner_model_param: dict[str, str]
    objective: dict[str, Any]
    gradient_booster: _Booster
    attributes: dict[str, str] = {}
    feature_names: list[str] = []
    feature_types: list[str] = []


class _Estimator(Struct):
    """Before version 2, an estimator saved its own attributes too."""

    missing: float | None = None
    classes_: list[Label] | None = None


class _Document(Struct):
    learner: _Learner


@verb
def from_xgboost(
    source: Any,
    /,
    *,
    feature_names: Sequence[str] | None = None,
    target: str = DEFAULT_TARGET,
    classes: Iterable[Any] | None = None,
    categories: Categories = None,
) -> Boosted:
    """An XGBoost estimator, `Booster` or saved JSON file as a model that predicts the same.

    Every row reaches the same leaves. A file needs no XGBoost. `classes` names the classes 0, 1,
    ..., and `categories` lists by feature what its codes stand for, where the model does not say.

    >>> from xgboost import XGBClassifier
    >>> fitted = XGBClassifier(n_estimators=3).fit([[1], [3]] * 9, [0, 1] * 9)
    >>> from_xgboost(fitted, target="fruit", classes=["Grape", "Apple"])
    <Boosted for 'fruit': 3 trees, logit link>
    """
    content = _content(source)
    with reporting_damage(source, "XGBoost"):
        learner = _learner(content)
        saved = learner.attributes.get("scikit_learn", "{}") if is_path(source) else "{}"
        estimator = msgspec.convert(json.loads(saved), _Estimator)
        _check_missing(estimator.missing)
        model, weights = _trees_and_weights(learner)
        link, sizes = _link(learner, model), learner.learner_model_param
        count = {"logit": 2, "softmax": int(sizes["num_class"])}.get(link, 0)
        if not 0 <= count <= MAX_CLASSES:
            raise FormatError(f"It has {count:,} classes.")
        names = schemas.names_for(int(sizes["num_feature"]), learner.feature_names, feature_names)
        codes = _used_codes(learner, model, len(names))
        given = schemas.given_coding(names, categories)
        named = {
            at: schemas.by_code(_category_names(each, names[at]))
            for at, each in enumerate(model.cats.enc)
            if at in codes and at not in given and (each.values or each.offsets)
        }
        coding = schemas.completed_coding(names, codes, named, given)
        labels = schemas.classes_for(count, estimator if estimator.classes_ else source, classes)
        schema = schemas.schema_for(names, target, labels, coding, coding.keys() - codes.keys())
        schema = evolve(schema, sparse_missing=True)
        # An estimator predicts with its best round, and a `Booster` with them all.
        is_estimator = hasattr(source, "get_booster") or (
            is_path(source) and "scikit_learn" in learner.attributes
        )
        used = slice(_best_trees(learner, model) if is_estimator else None)
        trees = zip(model.trees[used], weights, strict=False)
        base = _base(sizes["base_score"], link, count)
        return boosted_model(
            schema, coding, trees, _source_trees, base, link, model.tree_info[used]
        )


def _content(source: Any) -> bytes:
    if is_path(source):
        content = file_content(source)
        if content.startswith((b"{L", b"binf")):
            raise FormatError(
                f"{source} is in a binary format of XGBoost's. Save the model under a name that "
                "ends in .json."
            )
        return content
    if hasattr(source, "get_booster"):
        if callable(source.objective):
            raise unmatched("a custom objective", "Its link is not known.")
        _check_missing(source.missing)
        source = source.get_booster()
    if not hasattr(source, "save_raw"):
        raise TypeError(
            "from_xgboost takes a fitted XGBoost estimator, a Booster or the path of a JSON file; "
            f"got {type(source).__name__}."
        )
    return bytes(source.save_raw("json"))


def _learner(content: bytes) -> _Learner:
    try:
        return msgspec.json.decode(content, type=_Document).learner
    except msgspec.DecodeError:  # XGBoost may write NaN and Infinity, which JSON does not have.
        return msgspec.convert(json.loads(content), _Document).learner


def _check_missing(missing: float | None) -> None:
    if missing is not None and not np.isnan(missing):
        raise unmatched(f"missing={missing!r}", "Make such cells NaN, and set missing=nan.")


def _trees_and_weights(learner: _Learner) -> tuple[_Trees, list[float]]:
    """DART gives each tree a weight."""
    booster = learner.gradient_booster
    if booster.name not in ("gbtree", "dart"):
        raise unmatched(f"the booster {booster.name!r}", "It takes 'gbtree' and 'dart'.")
    model, weights = (booster.gbtree or booster).model, booster.weight_drop
    count = int(model.gbtree_model_param["num_trees"])
    if weights is None:
        weights = [] if booster.name == "dart" else [1.0] * len(model.trees)
    if not count == len(model.trees) == len(model.tree_info) == len(weights):
        raise FormatError(f"It does not hold, in full, the {count} trees that it declares.")
    return model, weights


def _link(learner: _Learner, model: _Trees) -> Link:
    if int(learner.learner_model_param.get("num_target", 1)) > 1:
        raise unmatched("a model with several targets", "Fit a model for each.")
    if any(int(tree.tree_param.get("size_leaf_vector", 1)) > 1 for tree in model.trees):
        raise unmatched("vector leaves", "Fit with multi_strategy='one_output_per_tree'.")
    if (objective := str(learner.objective["name"])) not in _LINKS:
        raise unmatched(f"the objective {objective!r}")
    if _LINKS[objective] != "softmax" and int(learner.learner_model_param["num_class"]) > 1:
        advice = "If a custom objective gave it a softmax, fit with objective='multi:softprob'."
        raise unmatched(f"several margins under the objective {objective!r}", advice)
    return _LINKS[objective]


def _base(text: str, link: Link, classes: int) -> list[float]:
    """The starting margins. XGBoost keeps them after the link, but for the softmax."""
    scores = [float(each) for each in text.strip("[]").split(",")]
    if link == "logit":
        shares = np.clip(np.array(scores, np.float32), _LEAST_SHARE, 1 - _LEAST_SHARE)
        return [-log(odds) for odds in (1 / shares - 1).tolist()]  # In float32, as XGBoost does.
    if link == "log":
        return list(map(log, scores))
    return scores * classes if link == "softmax" and len(scores) == 1 else scores


def _best_trees(learner: _Learner, model: _Trees) -> int | None:
    """How many trees early stopping chose, if it was used."""
    if "best_iteration" not in learner.attributes:
        return None
    rounds = int(learner.attributes["best_iteration"]) + 1
    per_round = int(model.gbtree_model_param.get("num_parallel_tree", 1)) * (
        max(model.tree_info, default=0) + 1
    )
    starts = model.iteration_indptr or range(0, len(model.trees) + 1, per_round)
    if not 0 < rounds < len(starts):
        raise FormatError(f"Its best iteration, {rounds - 1}, does not exist.")
    return starts[rounds]


def _sets(tree: _Tree) -> dict[int, list[int]]:
    """At each node that groups categories, the codes that go to the right."""
    if not (tree.categories_nodes or any(tree.split_type)):
        return {}
    runs = zip(tree.categories_nodes, tree.categories_segments, tree.categories_sizes, strict=True)
    sets = {node: tree.categories[start : start + size] for node, start, size in runs}
    declared = {node for node, kind in enumerate(tree.split_type) if kind}
    is_whole = list(map(len, sets.values())) == tree.categories_sizes
    if not is_whole or sets.keys() != declared or max(sets, default=0) >= len(tree.split_indices):
        raise FormatError("The categories of a tree do not fit its nodes.")
    return sets


def _used_codes(learner: _Learner, model: _Trees, width: int) -> dict[int, set[int]]:
    """For each categorical feature, the codes that trees list, and the small ones below them."""
    used = {at: {0} for at, kind in enumerate(learner.feature_types) if kind == "c"}
    for tree in model.trees:
        for node, codes in _sets(tree).items():
            used.setdefault(tree.split_indices[node], {0}).update(codes)
    if not all(0 <= at < width for at in used):
        raise FormatError("It has categories for an unknown feature.")
    return {at: codes.union(range(min(max(codes), _SMALL_CODES))) for at, codes in used.items()}


def _category_names(names: _Names, feature: str) -> Sequence[Label]:
    if not names.offsets:
        return names.values
    if not all(0 <= byte < 128 for byte in names.values):
        # From pandas, XGBoost counts characters where it should count bytes.
        raise SettingsError(
            f"XGBoost may have cut the categories of {feature!r} in the wrong places, since they "
            f"are not ASCII. Pass categories={{{feature!r}: frame[{feature!r}].cat.categories}}."
        )
    if sorted([0, *names.offsets[1:-1], len(names.values)]) != names.offsets:
        raise FormatError(f"The categories of {feature!r} do not fit their offsets.")
    text = bytes(map(int, names.values)).decode()
    return [text[start:stop] for start, stop in pairwise(names.offsets)]


def _source_trees(weighted: Sequence[tuple[_Tree, float]]) -> SourceTrees:
    trees, weights = zip(*weighted, strict=True)
    sizes = [int(tree.tree_param["num_nodes"]) for tree in trees]

    def column(name: str, kind: type = np.int64) -> Array:
        lists = list(map(attrgetter(name), trees))
        if list(map(len, lists)) != sizes or not all(sizes):
            raise FormatError("Its lists do not have an entry for each node.")
        return np.fromiter(chain.from_iterable(lists), kind, sum(sizes))

    left, right = column("left_children"), column("right_children")
    values = column("split_conditions", np.float64)
    rooted = zip(accumulate([0, *sizes]), trees, strict=False)
    sets = {root + node: codes for root, tree in rooted for node, codes in _sets(tree).items()}
    # A row goes left if `float32(cell) < value`, so if it is at most the float32 before that.
    with np.errstate(over="ignore"):
        below = np.nextafter(values.astype(np.float32), np.float32(-np.inf))
    # Below the least float32 there are still the cells that round to minus infinity.
    floor = np.where(values == -np.inf, -np.inf, np.finfo(np.float64).min)
    threshold = float64_thresholds(np.maximum(below, floor))
    # The right child comes first where it takes the listed categories, or every number.
    swapped = threshold == -np.inf
    threshold[swapped], swapped[list(sets)] = np.inf, True
    terms = np.where(left < 0, values * np.repeat(weights, sizes), 0)
    return SourceTrees(
        sizes=sizes,
        children=np.where(swapped, [right, left], [left, right]).T,
        feature=column("split_indices"),
        threshold=threshold,
        missing_second=(column("default_left") != 0) == swapped,
        summary=leaf_moments(column("sum_hessian", np.float64), terms),
        sets={node: np.array(codes, np.int64) for node, codes in sets.items()},
    )
