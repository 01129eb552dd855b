import json
import math
import warnings
from functools import reduce
from operator import getitem
from pathlib import Path
from unittest import mock

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.serialization import tree_reading
from tests.serialization.examples import (
    boosted,
    classifier,
    decided,
    document_of,
    forest,
    places,
    regressor,
)

ABSENT = object()
TEXTS = [pf.to_json(example()) for example in (classifier, regressor, forest, decided, boosted)]
NODES, SETTINGS, FEATURES = ("trees", 0, "nodes"), ("trees", 0, "settings"), ("schema", "features")
ODD_VALUES = [ABSENT, None, True, -1, 0, 1, 2, 99, 0.5, 2**32, 2**63, 10**400, 1e308, math.nan]
ODD_VALUES += ["", "1", "size", "color", "leaf", [], [[]], [0, 0], {}, {"int": "1"}]


def changed(document, path, value):
    holder = reduce(getitem, path[:-1], document)
    if value is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return json.dumps(document)


def loaded_or_refused(text):
    try:
        model = pf.from_json(text)
    except pf.FormatError:
        return None
    assert pf.from_json(pf.to_json(model)) == model
    assert isinstance(pf.audit(model), tuple)
    assert len(pf.predict(model, [dict.fromkeys(model.schema.names)])) == 1
    return model


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((*NODES, 2, "children", 1), 99, "Tree 0: Node 2 has the child 99, which does not exist"),
        ((*NODES, 2, "children", 1), -1, "Node 2 has the child -1, which does not exist"),
        ((*NODES, 2, "children", 1), 0, "Node 2 has the child 0, .* cycle"),
        ((*NODES, 2, "children", 1), 2, "Node 2 has the child 2, .* cycle"),
        ((*NODES, 2, "children", 1), 3, "Node 2 has the child 3, .* would make 4"),
        ((*NODES, 0, "children"), [2, 1], "Node 0 has the child 2"),
        ((*NODES, 0, "children"), [1], r"nodes\[0\]\.children"),
        ((*NODES, 0, "feature"), "sise", "Node 0 .* unknown feature 'sise'. Did you mean 'size'"),
        ((*NODES, 0, "feature"), "color", "Node 0 compares categories"),
        ((*NODES, 0, "threshold"), math.nan, "line 1, near .*NaN"),
        ((*NODES, 0, "threshold"), math.inf, "line 1, near .*Infinity"),
        ((*NODES, 0, "threshold"), 10**400, r"\$\.trees\[0\]\.nodes\[0\]\.threshold"),
        ((*NODES, 0, "threshold"), "3", "Node 0 needs a number"),
        ((*NODES, 0, "missing"), 2, "Node 0 has no child 'missing'"),
        ((*NODES, 0, "missing"), 0.5, r"nodes\[0\]\.missing"),
        ((*NODES, 0, "missing"), True, r"nodes\[0\]\.missing"),
        ((*NODES, 0, "missing"), ABSENT, r"`missing`, at \$\.trees\[0\]\.nodes\[0\]"),
        ((*NODES, 0, "mising"), 0, "unknown field `mising`"),
        ((*NODES, 1, "id"), 7, "Node 1 has the id 7"),
        ((*NODES, 3, "summary"), [1], "Node 3 needs a summary .* 2 classes"),
        ((*NODES, 3, "summary"), {"weight": 1, "mean": 1, "variance": 1}, "Node 3 needs a summary"),
        ((*NODES, 3, "summary", 0), -1, "Node 3 has a negative weight"),
        ((*NODES, 3, "summary"), [1e308, 1e308], "Node 3 has a weight that is not finite"),
        ((*NODES, 2, "groups", 0), ["pink"], "Node 2 lists 'pink'"),
        ((*NODES, 2, "groups", 0), ["blue"], "Node 2 lists a category twice"),
        ((*NODES, 2, "groups", 2), ABSENT, "Node 2 needs one group for each child"),
        ((*NODES, 7, "threshold"), "2023-02-29", "Node 7 needs an ISO 8601 date"),
        ((*NODES, 7, "threshold"), 0, "Node 7 needs an ISO 8601 date"),
        ((*NODES, 9, "threshold"), "2024-01-01T00:00:00Z", "Node 9 .* timezone"),
        ((*NODES, 11, "threshold"), "2024-01-01T00:00:00", "Node 11 .* timezone"),
        ((*NODES, -1), ABSENT, "Node 17 has .*child.* does not exist"),
        (NODES, [], r"\$\.trees\[0\]\.nodes"),
        ((*SETTINGS, "criterion"), "magic", r"settings\.criterion"),
        ((*SETTINGS, "criterion"), "squared_error", "is for regression"),
        ((*SETTINGS, "max_depth"), -1, "Tree 0: .*max_depth"),
        ((*SETTINGS, "max_depth"), 2.5, r"settings\.max_depth"),
        ((*SETTINGS, "max_leaves"), 0, "max_leaves"),
        ((*SETTINGS, "min_gain"), -0.5, "min_gain"),
        ((*SETTINGS, "sample", "seed"), -1, "seed"),
        ((*SETTINGS, "monotone", 0, 0), "nothing", "no feature 'nothing'"),
        ((*SETTINGS, "monotone", 0, 1), 2, "monotone"),
        ((*SETTINGS, "class_weights", 0, 0), 7, "7, which is not a class"),
        ((*SETTINGS, "class_weights", 0, 1), -1, "class_weights.1.0. must be"),
        ((*SETTINGS, "threads"), 2, "unknown field `threads`"),
        (("schema", "task"), "regression", "for regression, but has 2 classes"),
        (("schema", "classes", "type"), "int", "declared as int, which 2.5 is not"),
        (("schema", "classes", "type"), ["float"], "2 values but 1 types"),
        (("schema", "classes", "values", 1), 1, "comes twice"),
        (("schema", "columns"), ["y"], "must include every feature"),
        ((*FEATURES, 2, "categories", "values", 0), 2**53 + 1, '"int": "digits"'),
        ((*FEATURES, 1, "categories"), ABSENT, "must have its categories"),
        ((*FEATURES, 3, "unit"), "nanosecond", r"features\[3\]\.unit"),
        ((*FEATURES, 3, "unit"), ABSENT, "must have its unit"),
        ((*FEATURES, 0, "range"), [1, 0], "ends before it starts"),
        (("trees",), [], r"\$\.trees"),
        (("format",), "xgboost", "not a pureforest model"),
        (("version",), 3, "version 3, which is newer"),
        (("version",), 0, r"\$\.version"),
        (("version",), "1", r"\$\.version"),
        (("version",), ABSENT, "`version`"),
    ],
)
def test_a_fault_is_refused_and_located(path, value, message):
    with pytest.raises(pf.FormatError, match=message):
        pf.from_json(changed(json.loads(TEXTS[0]), path, value))


@pytest.mark.parametrize(
    ("example", "path", "value", "message"),
    [
        (decided, (*NODES, 1, "estimate"), ABSENT, r"`estimate`, at .*nodes\[1\]"),
        (decided, (*NODES, 1, "estimate"), [1, 0], "Node 1 needs a share for each of 3"),
        (decided, (*NODES, 1, "estimate"), 0.5, "Node 1 needs a share for each of 3"),
        (decided, (*NODES, 1, "estimate", 0), 1.5, "Node 1 has a share that is not from 0 to 1"),
        (decided, (*NODES, 1, "estimate", 0), "1", r"nodes\[1\]\.estimate\[0\]"),
        (decided, (*SETTINGS, "costs", 0, 0), "z", "Tree 0: .*no class 'z'"),
        (decided, (*SETTINGS, "costs", 0, 2), -1, "Tree 0: .*cost"),
        (decided, (*SETTINGS, "costs"), [["a", "b", 1], ["a", "b", 2]], "a cost twice"),
        (decided, (*SETTINGS, "class_weights"), "balanced", "only one of them"),
        (decided, (*SETTINGS, "weighted_counts"), 1, r"settings\.weighted_counts"),
        (decided, ("decision", "type"), "vote", r"\$\.decision\.type"),
        (decided, ("decision", "costs", 0, "cost"), -1, r"decision\.costs\[0\]\.cost"),
        (decided, ("decision", "costs", 0, "predicted"), "z", "decision .* no class 'z'"),
        (decided, ("decision", "costs"), [{"actual": "a", "cost": 1}] * 2, "a cost twice"),
        (regressor, ("decision",), {"type": "costs", "costs": []}, "regression target"),
        (boosted, ("decision", "share"), 1.5, r"decision\.share"),
        (boosted, ("decision", "label"), "z", "decision .* no class 'z'"),
        (boosted, (*NODES, 1, "estimate"), [], "Node 1 needs one number"),
        (boosted, (*NODES, 1, "estimate"), [0.5], "Node 1 needs one number"),
        (boosted, (*NODES, 1, "summary"), [1, 2, 3], "Node 1 needs a summary with a weight, a"),
        (boosted, ("boosting",), ABSENT, 'must have "boosting"'),
        (boosted, ("model",), "forest", "no other model may"),
        (boosted, ("boosting", "link"), "probit", r"boosting\.link"),
        (boosted, ("boosting", "link"), "logit", "does not suit 3 classes"),
        (boosted, ("boosting", "base"), [0], "does not suit .* 1 margin"),
        (boosted, ("boosting", "base", 0), 10**400, r"boosting\.base\[0\]"),
        (boosted, ("boosting", "outputs"), [], r"boosting\.outputs"),
        (boosted, ("boosting", "outputs"), [0], "each tree one of the 3 margins"),
        (boosted, ("boosting", "outputs", 0), 3, "each tree one of the 3 margins"),
        (boosted, ("boosting", "outputs", 0), 0.5, r"boosting\.outputs\[0\]"),
    ],
)
def test_a_fault_in_estimates_decisions_or_boosting_is_located(example, path, value, message):
    with pytest.raises(pf.FormatError, match=message):
        pf.from_json(changed(document_of(example()), path, value))


def test_faults_of_forests_and_regression():
    with pytest.raises(pf.FormatError, match="Tree 1: Node 2 needs a summary with a weight, a"):
        pf.from_json(changed(document_of(forest()), ("trees", 1, "nodes", 2, "summary"), [1, 2, 3]))
    with pytest.raises(pf.FormatError, match="is a tree, but it holds 2"):
        pf.from_json(changed(document_of(forest()), ("model",), "tree"))


def test_a_node_that_no_branch_leads_to_is_refused():
    document = document_of(regressor())
    nodes = document["trees"][0]["nodes"]
    nodes.append(nodes[-1] | {"id": len(nodes)})
    with pytest.raises(pf.FormatError, match="Node 20 is the child of no node"):
        pf.from_json(json.dumps(document))


def test_a_newer_version_is_named_whatever_else_has_changed():
    with pytest.raises(pf.FormatError, match=r"version 3, which is newer.*Upgrade"):
        pf.from_json('{"boosted": [], "trees": 7, "version": 3, "format": "pureforest"}')


def test_a_document_cut_short_anywhere_is_refused():
    content = TEXTS[0].rstrip().encode()
    for size in range(len(content)):
        with pytest.raises(pf.FormatError):
            pf.from_json(content[:size])
    with pytest.raises(pf.FormatError, match="cut short: it ends on line 21"):
        pf.from_json("\n".join(TEXTS[0].split("\n")[:21]))


@pytest.mark.parametrize(
    "text",
    ["", " ", "null", "[]", "{}", "tree.json", b"\x80\x04", b"\xff\xfe{", '{"\ud800": 1}', "{}{}"],
)
def test_other_text_is_refused(text):
    with pytest.raises(pf.FormatError):
        pf.from_json(text)


def test_a_path_is_not_text():
    with pytest.raises(TypeError, match="use load"):
        pf.from_json(Path("tree.json"))


@settings(max_examples=6 * settings().max_examples)
@given(st.sampled_from(TEXTS) | strategies.models().map(pf.to_json), st.data())
def test_a_mutated_document_is_refused_or_is_safe_to_use(text, data):
    document = json.loads(text)
    path = data.draw(st.sampled_from(list(places(document))))
    cousins = [each for each in places(document) if each[-1] == path[-1]]
    misplaced = st.sampled_from([reduce(getitem, each, json.loads(text)) for each in cousins])
    value = data.draw(st.sampled_from(ODD_VALUES) | st.floats() | misplaced)
    if model := loaded_or_refused(changed(document, path, value)):
        row = data.draw(strategies.rows(model))
        with warnings.catch_warnings(action="ignore", category=pf.DataWarning):
            assert pf.predict(model, [row])[0] == pf.predict_one(model, row)


def outcome(text, step):
    with mock.patch.object(tree_reading, "_BYTES_AT_ONCE", step):
        try:
            return pf.from_json(text)
        except pf.FormatError as error:
            return str(error)


@given(strategies.models(), st.sampled_from([1, 400]), st.data())
def test_neither_a_model_nor_its_fault_depends_on_the_batches(model, step, data):
    text = pf.to_json(model)
    assert outcome(text, step) == model
    path = data.draw(st.sampled_from([x for x in places(json.loads(text)) if "nodes" in x]))
    text = changed(json.loads(text), path, data.draw(st.sampled_from(ODD_VALUES)))
    assert outcome(text, step) == outcome(text, 10**9)


@pytest.mark.parametrize("step", [1, 400, 10**9])
@pytest.mark.parametrize("example", [classifier, forest, decided])
def test_a_sound_document_is_decoded_once(example, step):
    text = pf.to_json(example())
    with mock.patch.object(tree_reading, "_read", wraps=tree_reading._read) as read:
        model = outcome(text, step)
    assert pf.to_json(model) == text
    assert {call.args[-1] for call in read.call_args_list} == {step}


@pytest.mark.parametrize("order", [1, -1])
def test_trees_with_and_without_estimates_lie_side_by_side(order):
    tree = decided()
    plain = pf.Tree.from_table(tree.schema, evolve(tree.table, estimates=None), None, tree.decision)
    model = pf.Forest([tree, plain][::order])
    assert pf.from_json(pf.to_json(model)) == model


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from(TEXTS), st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3))
def test_mutated_bytes_are_refused_or_are_safe_to_use(text, where, removed, inserted):
    content = text.encode()
    start = int(where * len(content))
    loaded_or_refused(content[:start] + inserted + content[start + removed :])
