import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.prediction import ensembles
from pureforest.records.values import typed
from tests.prediction.walking import leaf_of
from tests.tables.forms import NAMED, UNNAMED, tables

FRUIT = [
    ["Green", 3, "Apple"],
    ["Yellow", 3, "Apple"],
    ["Red", 1, "Grape"],
    ["Red", 1, "Grape"],
    ["Yellow", 3, "Lemon"],
]
ignoring_unseen = pytest.mark.filterwarnings("ignore::pureforest.errors.DataWarning")


def grown(cells, labels, **options):
    return pf.build(pf.dataset({"x": cells}, target=labels, **options))


@ignoring_unseen
@given(strategies.trees(), st.data())
def test_a_tree_answers_with_the_leaf_that_its_records_lead_to(tree, source):
    rows = source.draw(st.lists(strategies.rows(tree), max_size=6))
    summaries = [leaf_of(tree, row).summary for row in rows]
    assert pf.predict(tree, rows).tolist() == [each.prediction for each in summaries]
    if tree.schema.classes:
        assert pf.classify(tree, rows).tolist() == [each.prediction for each in summaries]
        assert pf.probabilities(tree, rows).tolist() == [list(each.shares) for each in summaries]


@ignoring_unseen
@given(strategies.schemas(), st.data())
def test_a_forest_averages_its_trees_in_order(schema, source):
    forest = pf.Forest(
        source.draw(st.lists(strategies.trees(schema=schema), min_size=1, max_size=3))
    )
    rows = source.draw(st.lists(strategies.rows(forest), min_size=1, max_size=4))
    verb = pf.probabilities if schema.classes else pf.predict
    mean = sum(verb(tree, rows) for tree in forest.trees) / len(forest.trees)
    assert np.array_equal(verb(forest, rows), mean)
    if schema.classes:
        assert pf.classify(forest, rows).tolist() == [schema.classes[at] for at in mean.argmax(1)]


@given(tables())
def test_the_container_changes_no_prediction(columns):
    tree = pf.build(pf.dataset(columns))
    expected = pf.predict(tree, pf.dataset(columns)).tolist()
    for make in (*NAMED.values(), *UNNAMED.values()):
        assert pf.predict(tree, make(columns)).tolist() == expected


@pytest.fixture(scope="module")
def numeric():
    matrix = np.random.default_rng(0).integers(0, 100, (200, 4))
    labels = matrix.sum(axis=1) % 3
    return pf.build(pf.dataset(matrix, target=labels)), matrix, labels


@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda matrix, kind=kind: matrix.astype(kind)
            for kind in ["u1", ">i2", "u8", "f2", "f4", "f8", "g", "O", "U"]
        ),
        np.asfortranarray,
        np.ndarray.tolist,
        list,
        pd.DataFrame,
        lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
        lambda matrix: np.column_stack([matrix, matrix[:, 0]]),
        lambda matrix: pd.DataFrame(matrix).add_prefix("x").astype({"x1": np.float32}),
        lambda matrix: pd.DataFrame(matrix).add_prefix("x").iloc[:, ::-1],
    ],
)
def test_numbers_in_any_form(numeric, make):
    tree, matrix, labels = numeric
    assert np.array_equal(pf.classify(tree, make(matrix)), labels)


def test_threads_change_nothing(numeric):
    tree, matrix, labels = numeric
    for threads in (1, 3):
        many = pf.classify(tree, np.tile(matrix, (400, 1)), threads=threads)
        assert np.array_equal(many, np.tile(labels, 400))
    with pytest.raises(pf.SettingsError, match="threads"):
        pf.classify(tree, matrix, threads=0)


def test_a_forest_works_in_parts(numeric, monkeypatch):
    _, matrix, labels = numeric
    forest = pf.build_forest(pf.dataset(matrix, target=labels), trees=3)
    expected = pf.probabilities(forest, matrix).argmax(axis=1)
    monkeypatch.setattr(ensembles, "_CHUNK_ROWS", 30)
    for rows in (matrix, pd.DataFrame(matrix)):
        assert np.array_equal(pf.classify(forest, rows), expected)


def test_fruit():
    tree = pf.build(pf.dataset(FRUIT, columns=["color", "diameter", "label"]))
    assert pf.classify(tree, FRUIT).tolist() == ["Apple", "Apple", "Grape", "Grape", "Apple"]
    assert pf.pipe(tree, pf.probabilities(rows=[["Yellow", 3]])).tolist() == [[0.5, 0, 0.5]]


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ([1, 2], "i"),
        ([True, False], "b"),
        ([0.0, 1.0], "f"),
        (["1", "2\0"], "O"),
        ([1, "a"], "O"),
        ([-1, 2**63 + 1], "O"),
    ],
)
def test_labels_come_back_in_their_own_type(labels, kind):
    tree = grown([0, 1], labels)
    for model in (tree, pf.Forest([tree])):
        answers = pf.classify(model, [[0], [1]])
        assert answers.dtype.kind == kind
        assert typed(answers.tolist()) == typed(labels)
        assert typed([pf.classify_one(model, [x]) for x in (0, 1)]) == typed(labels)


def test_the_threshold_itself_takes_the_first_child():
    tree = grown([0.1, 0.2], [0, 1])
    threshold = tree.root.split.question.cut.threshold
    assert pf.classify(tree, [[threshold], [np.nextafter(threshold, 1)]]).tolist() == [0, 1]
    assert pf.classify_one(tree, [threshold]) == 0


def test_a_missing_cell_takes_its_learned_route():
    tree = grown([1, None, 8, 9], [0, 0, 1, 1])
    for gap in (None, np.nan, pd.NA, pd.NaT):
        assert pf.classify(tree, [[gap]])[0] == pf.classify_one(tree, {"x": gap}) == 0


def test_an_unseen_category_gets_a_class_and_one_warning():
    tree = grown(["red", "blue", "blue"], ["hot", "cold", "cold"])
    for model in (tree, pf.Forest([tree, tree])):
        with pytest.warns(pf.DataWarning, match="'x'.*'green'") as caught:
            assert pf.classify(model, [["green"], ["green"]]).tolist() == ["cold", "cold"]
        assert [warning.filename for warning in caught] == [__file__]


def test_doors_that_a_later_file_reads_as_integers():
    tree = grown(["2", "4", "5more"], ["small", "usual", "large"])
    assert pf.classify(tree, pd.DataFrame({"x": [2, 4]})).tolist() == ["small", "usual"]


def test_a_column_that_was_empty_in_training_takes_anything():
    tree = pf.build(pf.dataset([[None, 1, "a"], [None, 2, "b"]]))
    assert pf.classify(tree, [["text", 1], [pd.Timestamp(0), 2]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("rows", [[], np.empty((0, 1)), pd.DataFrame({"x": []})])
def test_no_rows_give_no_answers(rows):
    tree = grown(["red", "blue"], [True, False])
    for model in (tree, pf.Forest([tree])):
        assert pf.classify(model, rows).shape == (0,)
        assert pf.probabilities(model, rows).shape == (0, 2)


def test_changing_an_answer_does_not_change_the_model():
    tree = grown([0, 1], [0.5, 1.5])
    pf.predict(tree, [[0], [1]]).fill(9)
    assert pf.predict(tree, [[0], [1]]).tolist() == [0.5, 1.5]


@pytest.mark.parametrize("verb", [pf.classify, pf.probabilities, pf.classify_one])
def test_verbs_about_classes_point_a_regression_to_predict(verb):
    with pytest.raises(pf.SettingsError, match=r"regression.*Use predict"):
        verb(grown([0, 1], [0.5, 1.5]), [[0]])


@pytest.mark.parametrize(
    "verb", [pf.classify, pf.predict, pf.probabilities, pf.classify_one, pf.predict_one]
)
def test_the_model_comes_first(verb):
    with pytest.raises(
        TypeError, match=f"{verb.__name__} takes a Tree, a Forest or a Boosted model first"
    ):
        verb([[0]], grown([0, 1], [0, 1]))


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        list,
        lambda matrix: list(np.asfortranarray(matrix)),
        lambda matrix: list(matrix.astype(">f8")),
        lambda matrix: matrix.astype(object),
    ],
)
def test_long_runs_of_rows_predict_as_their_matrix_does(form):
    matrix = np.random.default_rng(0).normal(size=(5000, 3))
    tree = pf.build(pf.dataset(matrix[:200], target=matrix[:200].sum(axis=1)))
    assert np.array_equal(pf.predict(tree, form(matrix)), pf.predict(tree, matrix))


@pytest.mark.parametrize("stray", ["n.d.", np.timedelta64(1, "ns"), 1j, np.zeros(1)])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_a_late_cell_that_is_no_number_is_found(form, stray):
    cells = np.full((5000, 1), 0.5, object)
    cells.ravel()[4999:] = np.fromiter([stray], object)
    with pytest.raises(pf.DataError, match="row 4999"):
        pf.classify(pf.build([[0, "a"], [1, "b"]]), form(cells))
