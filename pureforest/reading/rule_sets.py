"""A tree as rules: for each leaf, the conditions on its path merged into one for each feature."""

from typing import Any

from attrs import field, frozen

from pureforest.pipeline import verb
from pureforest.reading.conclusions import (
    Conclusion,
    conclusion_fields,
    conclusion_text,
    decision_notes,
)
from pureforest.reading.wording import printable
from pureforest.records.decisions import DecisionRule
from pureforest.records.models import Tree, require_tree
from pureforest.records.schema import Schema
from pureforest.records.unfolding import summaries_of
from pureforest.regions.algebra import Region, leaf_regions, rule_text
from pureforest.regions.conditions import Condition
from pureforest.tables.matching.rows import encode_row


@frozen
class Rule(Conclusion):
    """The rows that reach one leaf, and what it says of them. `str()` gives a sentence.

    `prediction` and `shares` are what `predict` and `probabilities` give there. `support` and
    `confidence` are of the training rows. `leaf` is the node's place in `tree.nodes`.
    """

    region: Region
    leaf: int
    schema: Schema = field(repr=False, hash=False)
    decision: DecisionRule | None = field(default=None, repr=False)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """One condition for each feature that matters on the way to the leaf."""
        return self.region.conditions

    def matches(self, row: Any) -> bool:
        """Whether the rule applies to a row, which is read as `predict_one` reads it."""
        needed = [self.schema.positions[each.feature.name] for each in self.conditions]
        cells = encode_row(self.schema, row, needed)
        return all(cells[at] in each for at, each in zip(needed, self.conditions, strict=True))

    def _text(self) -> str:
        return rule_text(self.region, self.schema.complete)

    def __str__(self) -> str:
        start = f"If {printable(self._text())}, then" if self.conditions else "For any row,"
        return f"{start} {conclusion_text(self.schema.target, self)}."


@frozen(init=False, eq=False, repr=False, weakref_slot=False, getstate_setstate=False)
class Rules(tuple[Rule, ...]):
    """A tuple of rules that prints one to a line, and then the tree's decision if it has one."""

    def to_table(self) -> dict[str, list[Any]]:
        """The rules as a dictionary of columns, which any dataframe library accepts."""
        return {
            "leaf": [rule.leaf for rule in self],
            "conditions": [rule._text() for rule in self],
            "prediction": [rule.prediction for rule in self],
            "support": [rule.support for rule in self],
            "confidence": [rule.confidence for rule in self],
        }

    def __repr__(self) -> str:
        notes = decision_notes(self[0].schema, self[0].decision) if self else []
        return "\n".join([*map(str, self), *notes])


@verb
def rules(tree: Tree, /) -> Rules:
    """A rule for each leaf, from left to right. Every possible row matches exactly one.

    A leaf that no row can reach, which only a hand-written tree has, gets no rule. The text says
    "or missing" only of features that had gaps in training; `region` and `matches` cover them all.

    >>> import pureforest as pf
    >>> pf.rules(pf.build(pf.dataset({"age": [20, 40, 50, 51], "buys": ["no", "yes", "no", "no"]})))
    If age <= 30, then buys is no (support 1, confidence 100%).
    If 30 < age <= 45, then buys is yes (support 1, confidence 100%).
    If age > 45, then buys is no (support 2, confidence 100%).
    """
    schema, regions = require_tree(tree, "rules").schema, dict(leaf_regions(tree))
    summaries = summaries_of(schema.classes, tree.packed.summary[list(regions)])
    return Rules(
        Rule(*conclusion_fields(tree, leaf, summary), region, leaf, schema, tree.decision)
        for (leaf, region), summary in zip(regions.items(), summaries, strict=True)
    )
