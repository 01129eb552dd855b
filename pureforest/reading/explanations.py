"""Why a model gives one row the answer it does."""

from collections.abc import Callable
from functools import lru_cache
from html import escape
from itertools import pairwise
from math import isnan
from typing import Any, Literal, Protocol, cast, overload

from attrs import field, frozen

from pureforest.pipeline import Step, verb
from pureforest.prediction.paths import path_of
from pureforest.reading.conclusions import (
    Conclusion,
    conclusion_fields,
    conclusion_text,
    decision_notes,
    tally_text,
)
from pureforest.reading.ensemble_explanations import EnsembleExplanation, explain_ensemble
from pureforest.reading.wording import braced, question_text, shown
from pureforest.records.cells import UNSEEN
from pureforest.records.models import Ensemble, Model, Tree, derived, kept_table, trees_of
from pureforest.records.questions import Groups, Question
from pureforest.records.schema import Feature
from pureforest.records.unfolding import question_at
from pureforest.records.values import Label, plain
from pureforest.tables.containers.dispatch import plain_row
from pureforest.tables.matching.rows import encode_row, row_values

Grounds = Literal["value", "missing", "unseen", "unlisted"]

_ROOM, _MOST_CLASSES = 160, 10
_BRANCHES_REMEMBERED = 20_000


@frozen
class Decision:
    """One question on a row's path, the row's own `value` for it, and the `child` it went to.

    `reason` says what chose the way: the "value" itself; or the route for a "missing" cell, for
    a category "unseen" in training, or for a known one that is "unlisted" at this node.
    """

    question: Question
    value: Any
    child: int
    reason: Grounds

    def __str__(self) -> str:
        cut, name = self.question.cut, shown(self.question.feature)
        answer = "no" if self.child else "yes"
        if isinstance(cut, Groups) and cut.arity > 2:
            answer = braced(cut.groups[self.child], _ROOM)
        asked = question_text(self.question, _ROOM)
        if self.reason == "missing":
            return f"{asked} {name} is missing, and missing cells go to {answer}."
        fact = f"{name} is {shown(self.value)}"
        if self.reason == "value":
            return f"{asked} {fact}, so {answer}."
        where = "in training" if self.reason == "unseen" else "at this node"
        return f"{asked} {fact}, which was unseen {where}, and such values go to {answer}."


@frozen
class Explanation(Conclusion):
    """The `steps` from the root to a row's leaf, and what the leaf holds. `str()` tells the story.

    `prediction` and `shares` are what `predict` and `probabilities` give. `support` and
    `confidence` are of the training rows. `leaf` is the node's place in `tree.nodes`.
    """

    target: str
    steps: tuple[Decision, ...]
    leaf: int
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return "\n".join(
            [
                f"{conclusion_text(self.target, self)}:",
                *(f"  {step}" for step in self.steps),
                f"  The leaf holds {tally_text(self, _MOST_CLASSES)}.",
                *(f"  {note}" for note in self.notes),
            ]
        )

    def _repr_html_(self) -> str:
        return f'<div style="white-space:pre-wrap">{escape(str(self))}</div>'


class _Explain(Protocol):
    """Tells type checkers which kind of explanation each kind of model gets."""

    @overload
    def __call__(self, model: Tree, /, row: Any) -> Explanation: ...
    @overload
    def __call__(self, model: Ensemble, /, row: Any) -> EnsembleExplanation: ...
    @overload
    def __call__(self, *, row: Any) -> Step[Model, Any]: ...


def _overloaded(function: object) -> _Explain:
    return cast("_Explain", function)


@_overloaded
@verb
def explain(model: Model, /, row: Any) -> Explanation | EnsembleExplanation:
    """The prediction for one row, and why.

    A tree gives each question on the way and the row's own value for it. A forest or a boosted
    model gives each feature's `contributions` to the predicted class or number.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, None, 8, 9], "y": ["a", "a", "b", "b"]}))
    >>> print(pf.explain(tree, {"x": None}))
    y is a (support 2, confidence 100%):
      Is x <= 4.5? x is missing, and missing cells go to yes.
      The leaf holds n=2; a: 2 (100%).
    """
    trees_of(model, "explain")
    return _explain_tree(model, row) if isinstance(model, Tree) else explain_ensemble(model, row)


def _explain_tree(tree: Tree, row: Any) -> Explanation:
    schema, row = tree.schema, plain_row(row)
    cells = encode_row(schema, row, tree.asked)
    path, values = path_of(tree, cells), row_values(schema, row)
    steps, branch_at = [], derived(tree, _branches)
    facts: dict[int, tuple[Any, Grounds]] = {}  # A long path asks of each feature many times.
    for branch, reached in pairwise(path):
        question, position, first_child = branch_at(branch)
        cell, child, cut = cells[position], reached - first_child, question.cut
        if position not in facts:
            facts[position] = (
                (None, "missing") if isnan(cell) else (plain(values[question.feature]), "value")
            )
        value, reason = facts[position]
        if type(cut) is Groups and reason == "value":
            reason = _grounds(schema.features[position], cut.groups[child], cell)
        steps.append(Decision(question, value, child, reason))
    conclusion = conclusion_fields(tree, path[-1])
    return Explanation(*conclusion, schema.target, tuple(steps), path[-1], derived(tree, _notes))


def _branches(tree: Tree) -> Callable[[int], tuple[Question, int, int]]:
    """A branch's question, feature and first child. Rows share the top of their paths."""
    schema, table = tree.schema, kept_table(tree)
    features, first_children = table.feature.data, table.first_child.data
    return lru_cache(_BRANCHES_REMEMBERED)(
        lambda at: (question_at(schema, table, at), features[at], first_children[at])
    )


def _notes(tree: Tree) -> tuple[str, ...]:
    return tuple(decision_notes(tree.schema, tree.decision))


def _grounds(feature: Feature, group: tuple[Label, ...], cell: float) -> Grounds:
    """Why a category went with a group."""
    if cell == UNSEEN:
        return "unseen"
    return "value" if feature.categories[int(cell)] in group else "unlisted"
