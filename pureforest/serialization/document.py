"""The layout of a model document: the one definition behind writing, checking and `json_schema`.

No struct here is part of a cycle, so the garbage collector need not track the many nodes.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Annotated, Any, ClassVar, Final, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from pureforest.records.limits import MAX_NODES
from pureforest.records.models import Link
from pureforest.records.schema import Kind, Range, Task
from pureforest.serialization.scalars import JsonLabel, Labels
from pureforest.serialization.settings import SettingsLayout

FORMAT: Final = "pureforest"
VERSION = 2
TIME_UNIT: Final = "microsecond"
_DIALECT, _TITLE = "https://json-schema.org/draft/2020-12/schema", "pureforest model"

LEAF, AT_MOST, GROUPS, PRESENT = range(4)

# Checked for a whole tree at once, against the only numbers that breadth-first order allows.
NodeNumber = Annotated[float, Meta(extra_json_schema={"minimum": 0, "multipleOf": 1})]
Position = Annotated[float, Meta(ge=0, le=MAX_NODES, multiple_of=1)]


class Layout(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class MomentsLayout(Layout):
    """What a node of a regression tree knows of its rows' target."""

    weight: float
    mean: float
    variance: float


# Most class weights are small integers, which Python does not have to allocate.
Summary = tuple[int | float, ...] | MomentsLayout


class LeafLayout(Layout, tag="leaf"):
    """Where a row ends. In classification, `summary` is the weight of each class."""

    code: ClassVar[int] = LEAF
    id: NodeNumber
    impurity: float
    summary: Summary


class AtMostLayout(Layout, tag="at_most"):
    """A cell at most `threshold` takes the first child, and a larger one the second."""

    code: ClassVar[int] = AT_MOST
    id: NodeNumber
    feature: str
    threshold: float | str
    missing: Position
    children: tuple[NodeNumber, NodeNumber]
    gain: float
    impurity: float
    summary: Summary


class GroupsLayout(Layout, tag="groups"):
    """Each child takes the categories of one group, and child `otherwise` all the rest."""

    code: ClassVar[int] = GROUPS
    id: NodeNumber
    feature: str
    groups: tuple[tuple[JsonLabel, ...], ...]
    missing: Position
    otherwise: Position
    children: Annotated[tuple[NodeNumber, ...], Meta(min_length=2)]
    gain: float
    impurity: float
    summary: Summary


class PresentLayout(Layout, tag="present"):
    """A cell with a value takes the first child, and a missing one the second."""

    code: ClassVar[int] = PRESENT
    id: NodeNumber
    feature: str
    children: tuple[NodeNumber, NodeNumber]
    gain: float
    impurity: float
    summary: Summary


def _with_estimate(layout: Any) -> Any:
    return msgspec.defstruct(
        f"Estimated{layout.__name__}",
        [("estimate", tuple[float, ...] | float)],
        bases=(layout,),
        namespace={"__doc__": f"{layout.__doc__} It stores its shares or its number."},
    )


# A tree stores an estimate at every node or at none. An optional field would slow the usual kind.
ESTIMATED: Mapping[type[Layout], type[Layout]] = {
    layout: _with_estimate(layout)
    for layout in (LeafLayout, AtMostLayout, GroupsLayout, PresentLayout)
}


def _list_of(layouts: Iterable[Any]) -> Any:
    return Annotated[GenericAlias(list, reduce(or_, layouts)), Meta(min_length=1)]


Nodes, EstimatedNodes = _list_of(ESTIMATED), _list_of(ESTIMATED.values())


class FeatureLayout(Layout):
    """A column that a tree may ask about. A time's `range` counts in its `unit`."""

    name: str
    kind: Kind
    categories: Labels | None = None
    unit: Literal["microsecond"] | None = None
    zone: str | None = None
    missing_texts: tuple[str, ...] = ()
    range: Range | UnsetType | None = UNSET
    complete: bool = False


class SchemaLayout(Layout, kw_only=True):
    """What the model knows about the table it came from."""

    task: Task
    target: str
    classes: Labels | None = None
    positive: JsonLabel | None = None
    binary_float32: bool = False
    sparse_missing: bool = False
    columns: list[str]
    features: list[FeatureLayout]


class CostLayout(Layout, kw_only=True):
    """What it costs to predict one class for another; without `predicted`, any wrong class."""

    actual: JsonLabel
    predicted: JsonLabel | None = None
    cost: Annotated[float, Meta(ge=0)]


class CostsLayout(Layout, tag="costs"):
    """Predict the class with the least expected cost."""

    costs: list[CostLayout]


class ThresholdLayout(Layout, tag="threshold"):
    """Predict `label` where its share is `share` or more, and else the likeliest other class."""

    label: JsonLabel
    share: Annotated[float, Meta(ge=0, le=1)]


class BoostingLayout(Layout):
    """The margins that trees are added to, the one that each tree adds to, and their link."""

    link: Link
    base: list[float]
    outputs: Annotated[list[Position], Meta(min_length=1)]


class TreeLayout(Layout):
    """How a tree was grown, and its nodes, breadth first."""

    settings: SettingsLayout | None
    nodes: Raw  # `Nodes`, left as text so that only one tree's are in memory at a time


class Document(Layout):
    """A decision tree, a forest or a boosted model."""

    format: Literal["pureforest"]
    version: Annotated[float, Meta(ge=1, le=VERSION, multiple_of=1)]
    model: Literal["tree", "forest", "boosted"]
    schema: SchemaLayout
    trees: Annotated[list[TreeLayout], Meta(min_length=1)]
    decision: CostsLayout | ThresholdLayout | None = None
    boosting: BoostingLayout | None = None


def json_schema() -> dict[str, Any]:
    """The JSON Schema (draft 2020-12) of what `to_json` writes.

    It covers fields and their types. `from_json` also checks that the parts fit together.

    >>> json_schema()["required"]
    ['format', 'version', 'model', 'schema', 'trees']
    """
    (_, *nodes), parts = msgspec.json.schema_components([Document, Nodes, EstimatedNodes])
    parts["TreeLayout"]["properties"]["nodes"] = {"anyOf": nodes}
    whole = {"$schema": _DIALECT, **parts.pop("Document"), "title": _TITLE, "$defs": parts}
    plain_json: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(whole))
    return plain_json
