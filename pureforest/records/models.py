"""Trees, forests and boosted models."""

from collections.abc import Callable, Iterable
from functools import cached_property
from math import isfinite
from operator import attrgetter
from typing import Any, Literal, TypeVar

import numpy as np
from attrs import evolve, field, frozen

from pureforest.errors import SettingsError, check_choice
from pureforest.kernels.links import IDENTITY, LOG, LOGIT, SOFTMAX
from pureforest.records.criteria import Criterion, criterion_for
from pureforest.records.decisions import DecisionRule, checked_rule
from pureforest.records.nodes import Node
from pureforest.records.packed import PackedTable, pack, unpack
from pureforest.records.pickling import reduce_model
from pureforest.records.schema import Range, Schema, as_tuple
from pureforest.records.settings import OnSecondClass, Settings
from pureforest.records.structure import check_structure
from pureforest.records.table import NodeTable
from pureforest.records.unfolding import flatten, unfold
from pureforest.records.values import counted

R = TypeVar("R")
Link = Literal["identity", "log", "logit", "softmax"]
LINKS = {"identity": IDENTITY, "log": LOG, "logit": LOGIT, "softmax": SOFTMAX}
_TABLE: Callable[["Tree"], NodeTable] = attrgetter("table")


def _html(model: "Model") -> str:
    from pureforest.reading import to_html

    return to_html(model)


@frozen(repr=False)
class Tree:
    """A decision tree: a value that can be compared, hashed, pickled and saved.

    `settings` says how it was grown, and is `None` for a tree that pureforest did not grow.
    `decision` turns its class shares into labels; under `None` it takes the likeliest class.
    """

    schema: Schema
    settings: Settings | None
    packed: PackedTable
    decision: DecisionRule | None = None

    __reduce__ = reduce_model

    def __attrs_post_init__(self) -> None:
        if (settings := self.settings) and type(settings.monotone) is OnSecondClass:
            if len(classes := self.schema.classes) == 2:
                object.__setattr__(self, "schema", evolve(self.schema, positive=classes[1]))
            object.__setattr__(self, "settings", evolve(settings, monotone=(*settings.monotone,)))

    @classmethod
    def from_root(
        cls,
        schema: Schema,
        root: Node,
        settings: Settings | None = None,
        decision: DecisionRule | None = None,
    ) -> "Tree":
        """A tree from hand-written records, whose structure is checked.

        Without a `decision`, it has that of any costs in `settings`.

        >>> from pureforest import Counts, Feature, Leaf
        >>> schema = Schema([Feature("age")], "approved", [False, True])
        >>> Tree.from_root(schema, Leaf(Counts([False, True], [0, 3]), impurity=0))
        <Tree for 'approved': 1 leaf, depth 0>
        """
        table = flatten(schema, root)
        check_structure(schema, table)
        if decision is None and settings is not None and not settings.weighted_counts:
            decision = settings.decision(schema.classes, table.summary[0])
        return cls.from_table(schema, table, settings, checked_rule(schema, decision))

    @classmethod
    def from_table(
        cls,
        schema: Schema,
        table: NodeTable,
        settings: Settings | None,
        decision: DecisionRule | None = None,
    ) -> "Tree":
        """A tree from a table that is known to be sound."""
        return cls(schema, settings, pack(table), decision)

    @property
    def table(self) -> NodeTable:
        """The nodes as plain columns, unpacked anew on each use."""
        return unpack(self.packed)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node's record, breadth first: a node's place here is its number everywhere."""
        return unfold(self.schema, self.table)

    @property
    def root(self) -> Node:
        return self.nodes[0]

    @cached_property
    def depth(self) -> int:
        """The most questions on any path."""
        branches, children = self.packed.branches(), self.packed.routes["child"]
        depth = first = 0
        # A level starts with the first child of the first branch in the level above.
        while (place := branches.searchsorted(first)) < len(branches):
            depth, first = depth + 1, children.item(branches.item(place))
        return depth

    @property
    def criterion(self) -> Criterion:
        """What it was grown by; the task's default if that is not known."""
        return self.settings.criterion if self.settings else criterion_for(self.schema, None)

    @property
    def n_nodes(self) -> int:
        return len(self.packed.routes)

    @property
    def n_leaves(self) -> int:
        return self.n_nodes - len(self.packed.branch_gain)

    @cached_property
    def asked(self) -> tuple[int, ...]:
        """The positions of the features that some branch asks about."""
        features = self.packed.features(self.packed.branches())
        return tuple(np.bincount(features).nonzero()[0].tolist())

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def __repr__(self) -> str:
        leaves = counted(self.n_leaves, "leaf", "leaves")
        return f"<Tree for {self.schema.target!r}: {leaves}, depth {self.depth:,}>"

    _repr_html_ = _html


def _sharing_one_schema(given: Iterable[Tree]) -> tuple[Tree, ...]:
    trees = tuple(given)
    if not trees or not all(isinstance(tree, Tree) for tree in trees):
        raise SettingsError("A Forest needs one Tree or more, and nothing else.")
    if any(tree.decision != trees[0].decision for tree in trees):
        raise SettingsError(
            "The trees of a forest must hold the same decision. Give them one with decide."
        )
    schema, *others = {id(tree.schema): tree.schema for tree in trees}.values()
    if not others:
        return trees
    if any(other != schema for other in others):
        raise SettingsError(
            "The trees of a forest must have the same schema: the same columns, categories and "
            "classes. Make one dataset, and grow each forest on it or on a part of it."
        )
    known = [each.ranges for each in (schema, *others) if each.ranges]
    complete = set(schema.complete).intersection(*(each.complete for each in others))
    shared = evolve(
        schema,
        ranges=[_widest(each) for each in zip(*known, strict=True)],
        complete=[name for name in schema.complete if name in complete],
    )
    return tuple(evolve(tree, schema=shared) for tree in trees)


def _widest(ranges: Iterable[Range | None]) -> Range | None:
    ends = [end for each in ranges if each for end in each]
    return (min(ends), max(ends)) if ends else None


@frozen(repr=False)
class Forest:
    """Trees whose class shares, or means, are averaged. `a + b` joins two forests."""

    trees: tuple[Tree, ...] = field(converter=_sharing_one_schema)

    __reduce__ = reduce_model

    @property
    def schema(self) -> Schema:
        return self.trees[0].schema

    @property
    def decision(self) -> DecisionRule | None:
        """The rule that turns the mean shares into labels, which each tree holds too."""
        return self.trees[0].decision

    @cached_property
    def asked(self) -> tuple[int, ...]:
        """The positions of the features that some tree asks about."""
        return _asked_by_any(self.trees)

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def __add__(self, other: "Forest") -> "Forest":
        if not isinstance(other, Forest):
            return NotImplemented
        if shared := self._origins() & other._origins():
            raise SettingsError(
                f"Both forests were grown from the same data with seed={min(shared)[1]}, so they "
                "repeat each other's samples. Grow one of them with another seed."
            )
        return Forest(self.trees + other.trees)

    def _origins(self) -> set[tuple[str, int]]:
        samples = (tree.settings.sample for tree in self.trees if tree.settings)
        return {(sample.data, sample.seed) for sample in samples if sample}

    def __repr__(self) -> str:
        nodes = counted(sum(tree.n_nodes for tree in self.trees), "node")
        return f"<Forest for {self.schema.target!r}: {counted(len(self.trees), 'tree')}, {nodes}>"

    _repr_html_ = _html


def _asked_by_any(trees: Iterable[Tree]) -> tuple[int, ...]:
    return tuple(sorted({feature for tree in trees for feature in tree.asked}))


def _margins(base: Iterable[float] | float) -> tuple[float, ...]:
    return tuple(float(each) + 0.0 for each in (base if isinstance(base, Iterable) else [base]))


def margin_schema(schema: Schema) -> Schema:
    """The schema of a boosted model's trees, which give numbers even where it gives classes."""
    return evolve(schema, classes=(), positive=None) if schema.classes else schema


@frozen(repr=False)
class Boosted:
    """Trees whose estimates add up. A margin is its `base` plus its trees', added in their order.

    The trees are regression trees on the features of `schema`, and `outputs` says which margin
    each one adds to: by default they take turns. The `link` turns margins into the estimate:
    "identity" or "log" for regression, "logit" for the second of two classes, or "softmax" with a
    margin for each class.

    >>> import pureforest as pf
    >>> step = pf.build({"x": [1, 3], "y": [-0.5, 0.5]})
    >>> pf.predict(pf.Boosted(step.schema, base=10, trees=[step, step]), [[0], [4]])
    array([ 9., 11.])
    """

    schema: Schema
    base: tuple[float, ...] = field(converter=_margins)
    trees: tuple[Tree, ...] = field(converter=as_tuple)
    link: Link = "identity"
    outputs: tuple[int, ...] = field(default=(), converter=as_tuple)
    decision: DecisionRule | None = None

    __reduce__ = reduce_model

    def __attrs_post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        classes, margins = len(self.schema.classes), len(self.base)
        suits = {"logit": (classes, margins) == (2, 1), "softmax": classes == margins > 0}
        if not suits.get(self.link, (classes, margins) == (0, 1)):
            raise SettingsError(
                f"link={self.link!r} does not suit {counted(classes, 'class', 'classes')} and "
                f"{counted(margins, 'margin')} in base. Regression takes 'identity' or 'log', and "
                "two classes 'logit', with one margin; 'softmax' takes one for each class."
            )
        if not all(map(isfinite, self.base)):
            raise SettingsError(f"base must be finite; got {self.base!r}.")
        if not self.trees or not all(isinstance(tree, Tree) for tree in self.trees):
            raise SettingsError("A Boosted model needs one Tree or more, and nothing else.")
        for schema in {id(tree.schema): tree.schema for tree in self.trees}.values():
            if schema.classes or schema.features != self.schema.features:
                raise SettingsError("Boosted trees must be regression trees on the same features.")
        outputs = self.outputs or tuple(each % margins for each in range(len(self.trees)))
        if len(outputs) != len(self.trees) or not set(outputs) <= set(range(margins)):
            raise SettingsError(f"outputs must give each tree one of the {margins} margins.")
        shared = margin_schema(self.schema)
        object.__setattr__(self, "trees", tuple(evolve(tree, schema=shared) for tree in self.trees))
        object.__setattr__(self, "outputs", tuple(map(int, outputs)))
        object.__setattr__(self, "decision", checked_rule(self.schema, self.decision))

    @cached_property
    def asked(self) -> tuple[int, ...]:
        """The positions of the features that some tree asks about."""
        return _asked_by_any(self.trees)

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def __repr__(self) -> str:
        trees = counted(len(self.trees), "tree")
        return f"<Boosted for {self.schema.target!r}: {trees}, {self.link} link>"

    _repr_html_ = _html


Ensemble = Forest | Boosted
Model = Tree | Ensemble
M = TypeVar("M", bound=Model)


def derived(model: M, derive: Callable[[M], R]) -> R:
    """`derive(model)`, worked out once and kept with the model. `derive` must be pure."""
    kept: dict[object, R] = model._derived
    if derive not in kept:
        kept[derive] = derive(model)
    return kept[derive]


def already_derived(model: M, derive: Callable[[M], R]) -> R | None:
    """`derived`, if that takes no work."""
    kept: dict[object, R] = model._derived
    return kept.get(derive)


def kept_table(tree: Tree) -> NodeTable:
    """`tree.table`, kept with the tree, for verbs that are called row by row."""
    return derived(tree, _TABLE)


def trees_of(model: Model, verb: str) -> tuple[Tree, ...]:
    """The trees of any kind of model; for anything else, an error that names the verb."""
    if isinstance(model, Tree):
        return (model,)
    if isinstance(model, Ensemble):
        return model.trees
    raise TypeError(
        f"{verb} takes a Tree, a Forest or a Boosted model first; got {type(model).__name__}."
    )


class NotATreeError(SettingsError, TypeError):
    """A verb for single trees was given an ensemble."""


def require_tree(model: object, verb: str) -> Tree:
    """The model if it is a single tree; else an error that says the verb takes only those."""
    if isinstance(model, Ensemble):
        raise NotATreeError(
            f"{verb} takes a single Tree, not a {type(model).__name__}. "
            "Apply it to a member: model.trees[0]."
        )
    if not isinstance(model, Tree):
        raise TypeError(f"{verb} takes a Tree first; got {type(model).__name__}.")
    return model
