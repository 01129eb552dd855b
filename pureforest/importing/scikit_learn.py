"""scikit-learn's fitted trees, forests and gradient boosting as models, by their attributes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from pureforest.importing.boosting import boosted_model
from pureforest.importing.schemas import Coding, by_code, names_for, schema_for
from pureforest.importing.sources import unmatched
from pureforest.importing.trees import (
    SourceTrees,
    TreeReader,
    bitset_members,
    breadth_first,
    float64_thresholds,
    leaf_moments,
)
from pureforest.records.decisions import Threshold
from pureforest.records.measures import impurities_and_gains
from pureforest.records.models import Boosted, Forest, Link, Model, Tree
from pureforest.records.pooling import families, summed_up, tree_from_leaves
from pureforest.records.schema import Schema
from pureforest.records.settings import Settings
from pureforest.records.table import WEIGHT, NodeTable, class_shares
from pureforest.runtime.arrays import Array, Floats, Ints, joined

# Each of scikit-learn's links, and the factor that turns its margin into ours.
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1),
    "LogLink": ("log", 1),
    "LogitLink": ("logit", 1),
    "HalfLogitLink": ("logit", 2),
    "MultinomialLogit": ("softmax", 1),
}


def converted(estimator: Any, feature_names: Sequence[str] | None, target: str) -> Model:
    """The model of a fitted estimator, which is of a kind that `from_sklearn` takes."""
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise unmatched(f"{estimator.n_outputs_} outputs", "Fit one estimator for each.")
    recorded = getattr(estimator, "feature_names_in_", ())
    names = names_for(estimator.n_features_in_, recorded, feature_names)
    coding = _coding(estimator)
    schema = schema_for(names, target, getattr(estimator, "classes_", ()), coding)
    if hasattr(estimator, "_predictors"):
        return _histogram_boosting(estimator, evolve(schema, binary_float32=True), coding)
    if hasattr(estimator, "init_"):
        return _gradient_boosting(estimator, schema)
    if hasattr(estimator, "estimators_"):
        return Forest(_tree(member, schema) for member in estimator.estimators_)
    return _tree(estimator, schema)


def _source_trees(trees: Sequence[Any], summary: Floats) -> SourceTrees:
    return SourceTrees(
        sizes=[tree.node_count for tree in trees],
        children=np.column_stack([_all(trees, "children_left"), _all(trees, "children_right")]),
        feature=_all(trees, "feature"),
        threshold=float64_thresholds(_all(trees, "threshold")),
        missing_second=_all(trees, "missing_go_to_left") == 0,
        summary=summary,
    )


def _all(trees: Sequence[Any], name: str) -> Array:
    return np.concatenate([getattr(tree, name) for tree in trees])


def _tree(estimator: Any, schema: Schema) -> Tree:
    fitted = estimator.tree_
    summary = _class_weights(fitted) if schema.classes else _moments(estimator)
    source = _source_trees([fitted], summary)
    table = TreeReader(schema, {}).table(source, order := breadth_first(source.children))
    if estimator.criterion == "poisson":
        return _poisson_tree(schema, table, np.maximum(fitted.impurity[order], 0))
    if not schema.classes:
        return tree_from_leaves(schema, table, "squared_error")
    # scikit-learn's rounded shares need not be those of any weights, yet they decide its ties.
    shares = fitted.value[order, 0].clip(0, 1)
    if not np.array_equal(shares[table.is_leaf], class_shares(table.summary[table.is_leaf])):
        table = evolve(table, estimates=shares)
    if estimator.criterion not in ("entropy", "log_loss"):
        return tree_from_leaves(schema, table, "gini")
    # Without settings, `refit` and pruning under costs would take it for a Gini tree.
    return evolve(tree_from_leaves(schema, table, "entropy"), settings=Settings("entropy"))


def _class_weights(source: Any) -> Floats:
    """scikit-learn keeps shares. Whole weights are recovered exactly, and give the same shares."""
    shares, total = source.value[:, 0], source.weighted_n_node_samples[:, None]
    whole = np.rint(shares * total)
    exact = np.all(class_shares(whole) == shares, axis=1) & (whole.sum(axis=1) == total[:, 0])
    weights: Floats = np.where(exact[:, None], whole, shares * total)
    return weights


def _moments(estimator: Any) -> Floats:
    """Other criteria than squared error leave no record of the variance within a leaf."""
    source = estimator.tree_
    is_variance = estimator.criterion in ("squared_error", "friedman_mse")
    variance = np.maximum(source.impurity, 0) if is_variance else np.zeros(source.node_count)
    return np.column_stack([source.weighted_n_node_samples, source.value[:, 0, 0], variance])


def _poisson_tree(schema: Schema, table: NodeTable, deviance: Floats) -> Tree:
    """A branch's deviance is its gain plus its children's, so it is summed up from the leaves."""
    summary = summed_up(table, table.summary, classified=False)
    weight, (_, gain) = summary[:, WEIGHT], impurities_and_gains(summary, table.arity, "poisson")
    for branches, children, starts in families(table):
        within = np.add.reduceat(weight[children] * deviance[children], starts)
        deviance[branches] = gain[branches] + within / weight[branches]
    table = evolve(table, summary=summary, impurity=deviance, gain=gain)
    return Tree.from_table(schema, table, Settings("poisson"))


def _link(estimator: Any) -> tuple[Link, float]:
    if (name := type(estimator._loss.link).__name__) not in _LINKS:
        raise unmatched(f"a custom loss with the link {name}")
    return _LINKS[name]


def _gradient_boosting(estimator: Any, schema: Schema) -> Boosted:
    start = estimator.init_
    is_dummy = type(start).__name__ in ("DummyClassifier", "DummyRegressor")
    if start != "zero" and not (is_dummy and start.strategy != "stratified"):
        raise unmatched(f"init={start!r}", "Boosting must start from a constant.")
    link, scale = _link(estimator)
    base = estimator._raw_predict_init(np.zeros((1, len(schema.features)), np.float32))[0]
    rate = scale * estimator.learning_rate

    def as_source(trees: Sequence[Any]) -> SourceTrees:
        cover, value = _all(trees, "weighted_n_node_samples"), _all(trees, "value")[:, 0, 0]
        return _source_trees(trees, leaf_moments(cover, rate * value))

    trees = (member.tree_ for member in estimator.estimators_.flat)
    model = boosted_model(schema, {}, trees, as_source, scale * base, link)
    # This estimator gives a tie to the second of two classes.
    return evolve(model, decision=Threshold(schema.classes[1], 0.5)) if link == "logit" else model


def _coding(estimator: Any) -> Coding:
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    if not hasattr(estimator, "_predictors"):
        raise unmatched(f"the categorical features of {type(estimator).__name__}")
    encoder = estimator._preprocessor.named_transformers_["encoder"]
    positions = np.flatnonzero(estimator.is_categorical_).tolist()
    return dict(zip(positions, map(by_code, encoder.categories_), strict=True))


def _histogram_boosting(estimator: Any, schema: Schema, coding: Coding) -> Boosted:
    link, scale = _link(estimator)
    # Its trees number the categorical features first.
    columns = np.argsort([at not in coding for at in range(len(schema.features))], kind="stable")
    trees = (tree for one_round in estimator._predictors for tree in one_round)
    as_source, base = partial(_histogram_trees, columns, scale), estimator._baseline_prediction[0]
    return boosted_model(schema, coding, trees, as_source, scale * base, link)


def _histogram_trees(columns: Ints, scale: float, trees: Sequence[Any]) -> SourceTrees:
    nodes, sizes = joined([tree.nodes for tree in trees]), [len(tree.nodes) for tree in trees]
    grouped = (nodes["is_categorical"] > nodes["is_leaf"]).nonzero()[0]
    owners = np.cumsum(sizes).searchsorted(grouped, side="right")
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
    children[nodes["is_leaf"] > 0] = -1
    # A threshold must be finite, and the least float sets -inf apart as well.
    threshold = np.maximum(nodes["num_threshold"], np.finfo(np.float64).min)
    return SourceTrees(
        sizes=sizes,
        children=children,
        feature=columns[nodes["feature_idx"]],
        threshold=threshold,
        missing_second=nodes["missing_go_to_left"] == 0,
        summary=leaf_moments(nodes["count"], scale * nodes["value"]),
        sets={
            node: bitset_members(trees[at].raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node, at in zip(grouped.tolist(), owners.tolist(), strict=True)
        },
        unseen_as_missing=True,
    )
