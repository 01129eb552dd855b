from datetime import date, datetime, time, timedelta
from math import inf, nan, nextafter

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.records.values import to_number
from pureforest.regions.algebra import Region, leaf_regions, leaf_rules
from pureforest.regions.conditions import CategorySet, Interval
from pureforest.regions.node_regions import node_regions
from pureforest.tables.matching.rows import encode_row
from pureforest.verification.spaces import space_of
from pureforest.verification.where import condition_on
from tests.verification.exhaustive import all_rows, leaf_of, quietly, small_trees
from tests.verification.handmade import COLOR, SIZE, deep_tree, tree_of

AGE, DAY = pf.Feature("age"), pf.Feature("day", "date")
ENDS = st.sampled_from([-inf, 0.0, 1.0, nextafter(1, 2), 2.0, inf])
FLAGS = st.booleans()
INTERVALS = st.builds(Interval, st.just(AGE), ENDS, ENDS, FLAGS, FLAGS, FLAGS)
SETS = st.builds(CategorySet, st.just(COLOR), st.frozensets(st.integers(0, 2)), FLAGS, FLAGS)
CELLS = {
    AGE: [nan, -inf, -1, 0, 0.5, 1, nextafter(1, 2), 1.5, 2, 3, inf],
    COLOR: [nan, -1, 0, 1, 2],
}


@given(st.tuples(INTERVALS, INTERVALS) | st.tuples(SETS, SETS))
def test_conditions_meet_as_sets_do(pair):
    first, second = pair
    cells, both = CELLS[first.feature], first & second
    inside = [cell for cell in cells if cell in first and cell in second]
    assert [cell for cell in cells if cell in both] == inside
    assert both.is_empty == (not inside)


@given(small_trees())
def test_a_row_lies_in_the_region_of_its_leaf_and_no_other(tree):
    regions, schema = dict(leaf_regions(tree)), tree.schema
    for row in all_rows(tree)[::3]:
        cells = quietly(encode_row, schema, row, range(len(schema.features)))
        holding = [
            leaf
            for leaf, region in regions.items()
            if all(cells[schema.positions[c.feature.name]] in c for c in region.conditions)
        ]
        assert holding == [leaf_of(tree, row)]


@given(small_trees())
def test_the_example_of_a_region_reaches_its_leaf(tree):
    reach = node_regions(tree)
    for leaf, region in leaf_regions(tree):
        assert leaf_of(tree, space_of(tree.schema).example(region)) == leaf
        assert reach.region(leaf) == region


@pytest.mark.parametrize(
    ("feature", "wanted", "text"),
    [
        (AGE, pf.Between(30, 45, closed="right"), "30 < age <= 45"),
        (AGE, pf.Between(30, 45, closed="left", missing=True), "30 <= age < 45 or missing"),
        (AGE, pf.Between(0.1, None, closed="neither"), "age > 0.1"),
        (AGE, pf.Between(None, inf, closed="neither"), "age < inf"),
        (AGE, 3, "age == 3"),
        (AGE, pf.Between(), "age is present"),
        (AGE, None, "age is missing"),
        (DAY, pf.Between(None, date(2024, 2, 29)), "day <= 2024-02-29"),
        (DAY, pf.Between(datetime(2024, 2, 29, 12)), "day >= 2024-02-29 12:00:00"),
        (COLOR, "red", "color == red"),
        (COLOR, {"red", "blue", None}, "color in {blue, red} or missing"),
        (SIZE, pf.Between("small", "large", closed="right"), "size in {medium, large}"),
    ],
)
def test_wording(feature, wanted, text):
    assert str(condition_on(feature, wanted)) == text


def test_a_long_list_is_worded_by_what_it_leaves_out():
    shop = pf.Feature("shop", "category", range(100))
    assert str(CategorySet(shop, frozenset({7}), others=True)) == "shop not in {7}"


def test_conditions_on_one_feature_are_merged():
    inner = ("color", pf.Groups([["red"], ["blue"]], missing=1, otherwise=1), "no", "yes")
    tree = tree_of(
        ["age", COLOR], ("age", pf.AtMost(45), ("age", pf.AtMost(30), "no", inner), "no")
    )
    assert [str(region) for _, region in leaf_regions(tree)] == [
        "age <= 30 or missing",
        "30 < age <= 45 and color == red",
        "30 < age <= 45 and (color in {blue, green} or unseen or missing)",
        "age > 45",
    ]


def test_an_interval_between_neighbours_is_empty():
    assert Interval(AGE, 1, nextafter(1, 2), False, False).is_empty
    wait = pf.Feature("wait", "duration")
    assert Interval(wait, 1, 2, False, False).is_empty
    assert Interval(wait, 1, 3, False, False).example() == timedelta(microseconds=2)
    assert Interval(pf.Feature("at", "time"), to_number(time.max), low_closed=False).is_empty


def test_infinities_are_ordinary_values():
    assert Interval(AGE, np.finfo(float).max.item(), low_closed=False).example() == inf
    assert Interval(AGE, high=np.finfo(float).min.item(), high_closed=False).example() == -inf


def test_a_date_feature_has_values_between_two_days():
    days = pf.Between(date(2024, 1, 1), date(2024, 1, 2), closed="neither")
    assert condition_on(DAY, days).example() == datetime(2024, 1, 1, 1)


def test_a_deep_tree_has_regions():
    regions = [str(region) for _, region in leaf_regions(deep_tree())]
    assert len(regions) == 1200
    assert regions[1].startswith("0.5 < x <= 1.5")


@given(strategies.trees(), st.data())
def test_rules_worded_along_the_way_are_those_of_the_regions(tree, source):
    complete = source.draw(st.sets(st.sampled_from(tree.schema.names)))

    def worded(region):
        gapless = (
            evolve(each, missing=False)
            if each.has_values and each.feature.name in complete
            else each
            for each in region.conditions
        )
        return str(Region(gapless))

    expected = [(leaf, worded(region)) for leaf, region in leaf_regions(tree)]
    assert list(leaf_rules(tree, complete).items()) == expected
