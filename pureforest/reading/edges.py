"""The words on a tree's edges, and the note that covers what they leave out.

An edge names missing cells if its column had gaps in training, and unlisted categories if a known
one can come that way. Else these go to the largest child, which one note says, or to a starred one.
"""

from collections.abc import Callable, Mapping
from math import inf

from pureforest.reading.wording import braced, printable, question_text
from pureforest.records.models import Tree, kept_table
from pureforest.records.questions import Groups, Present, Question
from pureforest.records.table import node_weights
from pureforest.records.unfolding import question_at
from pureforest.records.values import spelled

# For each feature that was asked above a node, a bit for each category that can still reach it.
Reach = Mapping[int, int]
Edge = tuple[str, Reach]

_STAR = "*"


class Edges:
    """Words each branch's question and edges, and keeps track of what the note must say."""

    def __init__(self, tree: Tree, room: int) -> None:
        self._schema, self._table, self._room = tree.schema, kept_table(tree), room
        features, complete = tree.schema.features, set(tree.schema.complete)
        self._has_gaps = [each.name not in complete for each in features]
        self._starts = [f"Is {printable(each.name)} <= " for each in features]
        self._weights = node_weights(self._table.summary, bool(tree.schema.classes)).tolist()
        self._arities, self._first_children = self._table.arity.data, self._table.first_child.data
        self._omits_missing = self._omits_new = self._has_star = False

    def of(self, branch: int, reach: Reach, children: int) -> tuple[str, list[Edge]]:
        """A branch's question, and the edges to so many of its children."""
        table = self._table
        feature, threshold = table.feature.item(branch), table.threshold.item(branch)
        if self._schema.features[feature].kind == "number" and threshold < inf:
            # The usual question needs no record to be made.
            asked = f"{self._starts[feature]}{spelled(threshold)}?"
        else:
            question = question_at(self._schema, table, branch)
            asked = question_text(question, self._room)
            if isinstance(question.cut, Present):
                return asked, [("yes", reach), ("no", reach)]
            if isinstance(question.cut, Groups):
                edge = self._grouped(branch, question, question.cut, reach)
                return asked, list(map(edge, range(children)))
        missing, answers = table.missing.item(branch), ["yes", "no"]
        if self._has_gaps[feature]:
            answers[missing] += " or missing"
        else:
            self._omits_missing = True
            answers[missing] += self._star(branch, missing)
        return asked, [(answers[0], reach), (answers[1], reach)]

    def _grouped(
        self, branch: int, question: Question, cut: Groups, reach: Reach
    ) -> Callable[[int], Edge]:
        position = self._schema.positions[question.feature]
        feature, has_gaps = self._schema.features[position], self._has_gaps[position]
        arriving = reach.get(position, (1 << len(feature.categories)) - 1)
        listed = [sum(1 << feature.positions[each] for each in group) for group in cut.groups]
        unlisted = arriving & ~sum(listed)
        unsaid = cut.otherwise if has_gaps else cut.missing
        # "No" covers every category that the question does not name.
        is_plain = cut.arity == 2 and cut.otherwise == 1
        names_rest = cut.otherwise != unsaid or bool(unlisted and not is_plain)
        self._omits_missing |= not has_gaps
        self._omits_new |= not names_rest
        star = "" if has_gaps and names_rest else self._star(branch, unsaid)

        def edge(child: int) -> Edge:
            ways = [
                braced(cut.groups[child], self._room) if cut.arity > 2 else ("yes", "no")[child]
            ]
            if child == cut.otherwise and names_rest:
                is_yes = cut.arity == 2 and not child
                ways.append(
                    f"any but {braced(cut.groups[1], self._room)}" if is_yes else "unlisted"
                )
            if child == cut.missing and has_gaps:
                ways.append("missing")
            passing = arriving & listed[child] | unlisted * (child == cut.otherwise)
            return " or ".join(ways) + star * (child == unsaid), {**reach, position: passing}

        return edge

    def _star(self, branch: int, child: int) -> str:
        first = self._first_children[branch]
        if self._arities[branch] == 2:
            is_largest = self._weights[first + child] > self._weights[first + 1 - child]
        else:
            weights = self._weights[first : first + self._arities[branch]]
            is_largest = weights.pop(child) > max(weights)
        if is_largest:
            return ""
        self._has_star = True
        return _STAR

    def notes(self) -> list[str]:
        """Where the cells go that the edges so far have not named."""
        omitted = ["missing cells"] * self._omits_missing + ["new categories"] * self._omits_new
        if not omitted:
            return []
        way = "the starred answer, or else " * self._has_star + "the answer with most training rows"
        return [f"Where no answer names them, {' and '.join(omitted)} take {way}."]
