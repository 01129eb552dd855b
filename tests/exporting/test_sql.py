import math
import random
import re
import sqlite3
import struct
from datetime import UTC, date, datetime, timedelta, timezone
from functools import partial
from itertools import accumulate
from unittest.mock import patch

import numpy as np
import pytest
import sqlglot
from hypothesis import given, settings

import pureforest as pf
from pureforest import strategies
from tests.exporting.databases import connected
from tests.exporting.forms import check, in_sql
from tests.exporting.test_forms import storable
from tests.public_data import read_table
from tests.reading.specimens import (
    CLOSE,
    ODD,
    balanced,
    branch,
    deep,
    grown,
    leaf,
    named,
    predictions,
    rows_of,
    stump,
    with_rows,
)


def agree(database, model, rows, column_type=None):
    assert database.predict(model, rows, column_type) == predictions(model, rows)


def questions(model, dialect):
    """An expression without the reading of its cells, or DuckDB's short way."""
    sql = pf.to_sql(model, dialect=dialect).split("\nELSE [")[-1]
    return re.split(r"\n(?:FROM|FOR) ", sql)[0]


def constant(schema, *figures):
    summary = pf.Counts(schema.classes, figures) if schema.classes else pf.Moments(1, *figures, 0)
    return pf.Tree.from_root(schema, pf.Leaf(summary, 0))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_grown_models_equal_predict_on_a_real_table(database, task):
    table = read_table("tables/penguins")
    target = "species" if task == "classification" else "bill_depth_mm"
    data = pf.dataset(table.dropna(subset=target), target=target, task=task)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    agree(database, pf.build(data), rows)
    agree(database, pf.build_forest(data, trees=8, max_depth=6), rows)


@pytest.mark.parametrize("pair", CLOSE, ids=str)
def test_close_values_stay_apart(database, pair):
    table = {"x": pair, "y": ["low", "high"]}
    assert database.predict(grown(table), rows_of(table)) == ["low", "high"]


def test_numbers_are_read_back_exactly(database):
    draw = random.Random(0)
    numbers = [round(draw.uniform(-100, 100), draw.randrange(12)) for _ in range(1500)]
    numbers += [struct.unpack("d", draw.randbytes(8))[0] for _ in range(300)]
    numbers = [each for each in numbers if math.isfinite(each)] + [5e-324, 1e22, 2.0**53 + 2]
    # SQLite 3.40 reads these one bit off.
    numbers += [0.549012, 0.321381, 0.502137]
    schema = pf.Schema([pf.Feature("x")], "y")
    database.load(schema, [{"x": 0.0}])
    for start in range(0, len(numbers), 500):
        part = numbers[start : start + 500]
        written = [pf.to_sql(constant(schema, each), dialect=database.dialect) for each in part]
        assert list(database.connection.execute(f"SELECT {', '.join(written)}").fetchone()) == part


def test_whole_and_text_columns_compare_as_float64(database):
    feature = pf.Feature("x")
    rows = [{"x": 2**53 + each} for each in range(3)]
    agree(database, stump(feature, pf.AtMost(2**53)), rows, "BIGINT")
    agree(database, stump(feature, pf.AtMost(9.5)), [{"x": "9"}, {"x": "10"}], "TEXT")


@pytest.mark.parametrize("cut", [pf.AtMost(2, missing=0), pf.AtMost(2, missing=1), pf.Present()])
def test_nan_is_missing_on_either_side(database, cut):
    schema = pf.Schema([pf.Feature("x"), pf.Feature("z")], "y", ["a", "b", "c"])
    a, b, c = (leaf(schema, each) for each in "abc")
    bushy = branch("z", pf.AtMost(0), b, c)
    rows = [{"x": x, "z": 0.0} for x in (1.0, 3.0, math.nan, None, math.inf, -math.inf)]
    for children in ((a, bushy), (bushy, a)):
        agree(database, pf.Tree.from_root(schema, branch("x", cut, *children)), rows)


@pytest.mark.parametrize(("missing", "otherwise"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_nan_is_a_missing_category(database, missing, otherwise):
    schema = pf.Schema([pf.Feature("x", "category", [1.5, 2]), pf.Feature("z")], "y", "abc")
    a, b, c = (leaf(schema, each) for each in "abc")
    cut = pf.Groups([[1.5], [2]], missing, otherwise)
    tree = pf.Tree.from_root(schema, branch("x", cut, a, branch("z", pf.AtMost(0), b, c)))
    agree(database, tree, [{"x": x, "z": 0.0} for x in (1.5, 2.0, 3.0, math.nan, None)])


def test_categories_that_were_timestamps_match_their_column(database):
    table = {"x": [datetime(2024, 3, 1), datetime(2024, 3, 1, 6), datetime(2024, 3, 2)]}
    tree = pf.build(pf.dataset({**table, "y": list("abc")}, categorical=["x"]))
    assert database.predict(tree, rows_of(table), "TIMESTAMP") == list("abc")


def test_whole_categories_match_the_text_of_a_float(database):
    """pandas writes a categorical column of floats as text."""
    tree = pf.build(pf.dataset({"x": [0.5, 2.0, 3.0], "y": list("abc")}, categorical=["x"]))
    assert database.predict(tree, rows_of({"x": ["0.5", "2.0", "3"]}), "TEXT") == list("abc")


def test_a_missing_cell_takes_its_learned_route(database):
    tree = grown({"x": [1, None, 8, 9], "y": [0, 0, 1, 1]})
    assert database.predict(tree, [{"x": None}, {"x": 8.0}]) == [0, 1]


@pytest.mark.parametrize("text", ODD)
def test_odd_names_can_be_parsed_by_other_tools(database, text):
    tree, _ = named(text)
    sqlglot.parse_one(pf.to_sql(tree, dialect=database.dialect), read=database.dialect)


@pytest.mark.parametrize("labels", [(1, 2), (False, True), ("1", "2"), (0.1, 2.0), (-5, 2**40)])
def test_labels_keep_their_type(database, labels):
    table = {"x": [1.0, 2.0], "y": labels}
    answers = database.predict(grown(table), rows_of(table))
    kind = int if database.dialect in ("sqlite", "mysql") and labels[1] is True else type(labels[0])
    assert (tuple(answers), set(map(type, answers))) == (labels, {kind})


def test_numbers_match_the_text_that_spells_them(database):
    doors = grown({"x": ["2", "4", "5more"], "y": ["a", "b", "c"]})
    assert database.predict(doors, [{"x": 2}, {"x": 4}], "INTEGER") == ["a", "b"]
    assert database.predict(doors, [{"x": 2.0}, {"x": 4.0}], "DOUBLE PRECISION") == ["a", "b"]
    agree(database, doors, [{"x": each} for each in ("2", "2.0", "4.0", "04", "5more")])
    codes = stump(pf.Feature("x", "category", [2, 4]), pf.Groups([[2], [4]]))
    assert database.predict(codes, [{"x": "2"}, {"x": "4"}], "TEXT") == ["low", "high"]


def test_times_far_from_1970_round_as_in_predict(database):
    for moment in (datetime(9000, 1, 1), datetime(9000, 1, 1, 0, 0, 0, 32), datetime(5, 1, 1)):
        rows = [{"x": moment + timedelta(microseconds=each)} for each in range(-40, 40)]
        agree(database, stump(pf.Feature("x", "timestamp"), pf.AtMost(moment)), rows)


def test_a_timestamp_under_a_date_feature(database):
    tree = stump(pf.Feature("x", "date"), pf.AtMost(date(2024, 2, 29)))
    rows = [{"x": datetime(2024, 2, 29)}, {"x": datetime(2024, 2, 29, 0, 0, 1)}]
    assert database.predict(tree, rows, "TIMESTAMP") == ["low", "high"]


def test_sqlite_reads_the_usual_spellings_of_time(sqlite):
    noon = datetime(2024, 2, 29, 12)
    naive = ["2024-02-29", "2024-02-29 12:00", "2024-02-29T12:00:00", "2024-02-29 12:00:00.000"]
    naive += ["2024-02-29T11:59:59.999999", "2024-02-29T12:00:00.001", "2024-03-01"]
    agree(sqlite, stump(pf.Feature("x", "timestamp"), pf.AtMost(noon)), [{"x": x} for x in naive])
    noon = noon.replace(tzinfo=UTC)
    zoned = [
        (noon + timedelta(microseconds=off)).astimezone(timezone(timedelta(hours=east))).isoformat()
        for off in (-1, 0, 1)
        for east in (-12.5, 0, 13)
    ]
    zoned += [each.replace("+00:00", "Z") for each in zoned]
    tree = stump(pf.Feature("x", "timestamp", zone="UTC"), pf.AtMost(noon))
    agree(sqlite, tree, [{"x": x} for x in zoned])


def test_a_deep_tree_is_one_flat_case(database):
    agree(database, deep(), [{"x": float(x)} for x in range(0, 1200, 7)])
    assert questions(deep(), database.dialect).count("CASE") == 1


def test_a_bushy_tree_nests_little_and_grows_with_its_size(database):
    tree = balanced(11)
    agree(database, tree, [{"x": float(x)} for x in range(0, 2**11, 5)])
    sql = questions(tree, database.dialect)
    assert max(accumulate(1 if each == "CASE" else -1 for each in re.findall("CASE|END", sql))) <= 6
    assert sql.count("<=") < 2 * tree.n_leaves


def test_a_forest_adds_in_tree_order_however_many_trees(database):
    # The feature has the name that the running total would otherwise take.
    schema = pf.Schema([pf.Feature("total_")], "y")
    draw = random.Random(0)

    def member():
        ends = [pf.Leaf(pf.Moments(1, draw.random() * 9, 0), 0) for _ in range(2)]
        return pf.Tree.from_root(schema, branch("total_", pf.AtMost(0), *ends))

    trees = [member() for _ in range(1100)]
    rows = [{"total_": x} for x in (-1.0, 1.0, None)]
    for size in (400, 1100):
        agree(database, pf.Forest(trees[:size]), rows)
    model = pf.Boosted(pf.Schema(schema.features, "y", "ab"), -4950, trees, "logit")
    check(partial(in_sql, database), model, rows)


@settings(max_examples=20)
@given(case=with_rows(strategies.models()))
def test_the_short_way_for_large_models_in_duckdb_changes_no_answer(case):
    with connected("duckdb") as database, patch("pureforest.exporting.sql._MANY_NODES", 0):
        check(partial(in_sql, database), case[0], storable(*case))


@pytest.mark.parametrize(
    ("feature", "cut", "column_type", "cells"),
    [
        (pf.Feature("x"), pf.AtMost(0.1, missing=0), "FLOAT", np.float32([0.1, 0.5, "nan"])),
        (pf.Feature("x"), pf.AtMost(-1, missing=1), "TEXT", ["-2", "\u22122", "NA", "0"]),
        (
            pf.Feature("x", "category", "aAb"),
            pf.Groups([["a", "b"], ["A"]], 1, 1),
            "TEXT COLLATE NOCASE",
            "aAbBc",
        ),
    ],
)
def test_untidy_cells_do_not_take_the_short_way(feature, cut, column_type, cells):
    tree = stump(feature, cut)
    with connected("duckdb") as database, patch("pureforest.exporting.sql._MANY_NODES", 0):
        answers = database.predict(tree, rows_of({"x": list(map(str, cells))}), column_type)
    assert answers == predictions(tree, rows_of({"x": cells}))


def test_a_tie_among_many_classes_goes_to_the_first(database):
    schema = pf.Schema([pf.Feature("x")], "y", range(201))
    for tied in ((7, 150), (150, 200), (200,)):
        forest = pf.Forest([constant(schema, *np.eye(201)[each]) for each in reversed(tied)])
        assert database.predict(forest, [{"x": 0.0}]) == [tied[0]]


def test_a_probability_is_that_of_the_positive_class_unless_one_is_named(sqlite):
    tree = grown({"x": [1, 1, 1, 1, 2], "y": [True, False, False, False, True]})
    sqlite.load(tree.schema, [{"x": 1}])
    assert sqlite.select(pf.to_sql(tree, output="probability")) == [0.25]
    assert sqlite.select(pf.to_sql(tree, output="probability", label=False)) == [0.75]


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        ("ab", {"output": "probability"}, "needs label=.*'a'"),
        ("ab", {"output": "probability", "label": "c"}, "no class 'c'"),
        ("ab", {"label": "a"}, "goes with output='probability'"),
        ("ab", {"output": "probabilty"}, "Did you mean 'probability'"),
        ((0.5, 1.5), {"output": "probability"}, "regression model"),
    ],
)
def test_an_output_that_the_model_lacks_is_refused(targets, options, message):
    with pytest.raises(pf.SettingsError, match=message):
        pf.to_sql(pf.build({"x": [1, 2], "y": list(targets)}), **options)


def test_an_absent_column_is_an_error_in_sqlite(sqlite):
    sqlite.load(pf.Schema([pf.Feature("other")], "y"), [{"other": 1}])
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite.select(pf.to_sql(stump(pf.Feature("x"), pf.AtMost(0)), dialect="sqlite"))


def test_what_sql_cannot_say_is_refused():
    tree = stump(pf.Feature("x"), pf.AtMost(0))
    assert pf.to_sql(tree, dialect="postgresql") == pf.to_sql(tree, dialect="postgres")
    with pytest.raises(pf.SettingsError, match="Did you mean 'duckdb'"):
        pf.to_sql(tree, dialect="duck")
    with pytest.raises(pf.SettingsError, match="NUL"):
        pf.to_sql(stump(pf.Feature("x\0"), pf.AtMost(0)), dialect="sqlite")
    with pytest.raises(pf.SettingsError, match="empty"):
        pf.to_sql(stump(pf.Feature(""), pf.AtMost(0)), dialect="duckdb")
    twins = grown({"a": [0, 0, 1, 1], "A": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    with pytest.raises(pf.SettingsError, match="ignores case"):
        pf.to_sql(twins, dialect="duckdb")


@pytest.mark.parametrize("start", ["n" * 63, "é" * 31 + "n", "n" * 62 + "é"])
def test_names_that_postgres_would_cut_to_one_are_refused(start):
    twins = grown({f"{start}a": [0, 0, 1, 1], f"{start}b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    with pytest.raises(pf.SettingsError, match="first 63 bytes"):
        pf.to_sql(twins, dialect="postgres")


@pytest.mark.parametrize("label", [2**63, 2**64 + 1, -(2**63) - 1])
def test_a_label_beyond_64_bits_is_exact_or_refused(database, label):
    tree = stump(pf.Feature("x"), pf.AtMost(0), sorted([label, label + label // abs(label)]))
    if database.dialect == "sqlite":
        with pytest.raises(pf.SettingsError, match="64 bits"):
            pf.to_sql(tree)
    else:
        assert database.predict(tree, [{"x": 0.0}, {"x": 1.0}]) == list(tree.schema.classes)


@pytest.mark.parametrize("name", ["text", "trimmed", "cell", "cells", "rest", "x_", "n" * 64])
def test_no_name_of_the_expression_hides_a_column(database, name):
    rows = [{name: each} for each in ("1", " 2.0", "NA", "Ωμέγα ΑΒΓΔ", "ΩΜΈΓΑ αβγδ")]
    agree(database, stump(pf.Feature(name), pf.AtMost(1.5)), rows[:3], "TEXT")
    feature = pf.Feature(name, "category", [1, 2, "Ωμέγα ΑΒΓΔ"])
    tree = stump(feature, pf.Groups([[1], [2, "Ωμέγα ΑΒΓΔ"]], 0, 0))
    assert database.predict(tree, rows, "TEXT") == ["low", "high", "low", "high", "high"]


def test_a_model_may_ask_about_more_features_than_a_query_has_columns(sqlite):
    schema = pf.Schema([pf.Feature(f"x{at}") for at in range(2100)], "y")
    ends = [pf.Leaf(pf.Moments(1, each, 0), 0) for each in (1, 3)]
    trees = [pf.Tree.from_root(schema, branch(x, pf.AtMost(0), *ends)) for x in schema.names]
    halves = (", ".join(f"{at} AS {x}" for x in schema.names[at::2]) for at in (0, 1))
    tables = ", ".join(f"(SELECT {each})" for each in halves)
    query = f"SELECT {pf.to_sql(pf.Forest(trees))} FROM {tables}"
    assert sqlite.connection.execute(query).fetchall() == [(2.0,)]


def test_a_large_bushy_forest_leaves_sqlite_room_for_the_query_around_it(sqlite):
    words = ["Москва Южная", "Ωμέγα", 2**60]
    features = [pf.Feature("x"), pf.Feature("c", "category", words)]
    schema = pf.Schema([*features, pf.Feature("t", "timestamp", zone="UTC")], "y", "abc")
    a, b, c = (leaf(schema, each) for each in "abc")
    late = branch("t", pf.AtMost(datetime(2024, 1, 1, tzinfo=UTC)), b, c)
    small = branch("c", pf.Groups([[each] for each in words], 0, 0), a, late, c)
    nodes = [small, b] * 128
    for level in range(8):
        cuts = (pf.AtMost(x - 0.5) for x in range(2**level, 256, 2 ** (level + 1)))
        nodes = list(map(branch, ["x"] * len(nodes), cuts, nodes[::2], nodes[1::2]))
    roots = [nodes[0], *[small] * 400]
    forest = pf.Forest([pf.Tree.from_root(schema, each) for each in roots])
    rows = [{"x": 2.0, "c": each, "t": datetime(2025, 1, 1, tzinfo=UTC)} for each in words]
    sqlite.load(schema, rows)
    query = f"SELECT * FROM (SELECT {pf.to_sql(forest)} FROM cells)"
    assert [each for (each,) in sqlite.connection.execute(query)] == predictions(forest, rows)
