"""A table as people save it gives the clean table's result, or an error that says what to do."""

import io
from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.tables.raw.markers import MISSING_MARKERS
from tests.tables.forms import decoded, feature_of, one_column

MARKERS = st.sampled_from(sorted(MISSING_MARKERS)).flatmap(
    lambda text: st.sampled_from([text, text.upper(), f" {text} "])
)
OFFSETS = st.integers(-12, 12).map(lambda hours: timezone(timedelta(hours=hours)))
YEARS = {"min_value": datetime(1700, 1, 1), "max_value": datetime(2200, 1, 1)}
VALUES = [
    st.floats(allow_nan=False),
    st.integers(-(2**53), 2**53),
    st.dates(),
    st.times(),
    st.datetimes(**YEARS),
    st.datetimes(**YEARS, timezones=OFFSETS),
]


def labelled(target, **options):
    return pf.dataset({"x": np.arange(len(target)) / 7, "y": target}, **options)


@given(st.sampled_from(VALUES).flatmap(lambda each: st.lists(each, min_size=1)), MARKERS)
def test_values_saved_as_text_give_the_clean_dataset_and_its_predictions(values, marker):
    texts = [*map(str, values), marker]
    clean = one_column([*values, None])
    assert one_column(texts) == one_column([*values, marker]) == clean
    tree = pf.build(clean)
    assert pf.predict(tree, {"x": texts}).tolist() == pf.predict(tree, clean).tolist()


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_file_gives_the_table_that_was_saved(read):
    days = pd.date_range("2023-01-01", periods=200)
    clean = pd.DataFrame(
        {
            "day": days,
            "stamp": days + pd.Timedelta(90, "m"),
            "clock": [time(each % 24, each % 60) for each in range(200)],
            "amount": [None if each % 8 == 0 else each / 4 for each in range(200)],
            "late": days > "2023-05-01",
        }
    )
    with pytest.warns(pf.DataWarning, match="is left out.*identifier"):
        data = pf.dataset(read(io.StringIO(clean.to_csv(na_rep="NA"))))
    assert data == pf.dataset(clean)
    assert pf.classify_one(pf.build(data), clean.iloc[-1].to_dict() | {"day": "2031-01-01"})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "3"], [1, None, 3]),
        ([" 1.5", "2 ", "1e3"], [1.5, 2, 1000]),
        (["23", "35", "41", "8"], [23, 35, 41, 8]),
        (list(map(str, range(11))), list(range(11))),
        (["2024-02-29 ", "?"], [date(2024, 2, 29), None]),
        (
            ["20230403T101500", "20230404T1016", "NA"],
            [datetime(2023, 4, 3, 10, 15), datetime(2023, 4, 4, 10, 16), None],
        ),
        (["2024-02-29", "2024-03-01T10:00"], [datetime(2024, 2, 29), datetime(2024, 3, 1, 10)]),
    ],
)
def test_short_columns_are_read_too(cells, values):
    assert decoded(one_column(cells)) == values


@pytest.mark.parametrize("count", [3, 9])
@pytest.mark.parametrize(
    "form",
    [
        *("0{}/04/2023", "{} Mar 2023", "12/{}/23 10:00", "2023/03/0{}", "March {}, 2023"),
        *("0{}.04.2023", "{}-Mar-23", "2023-0{}", "{}:30 PM", "Sat, {} Mar 2023 10:00:00 GMT"),
        *("{} days 01:00:00", "{}. März 2023", "2023-03-0{} 10:00:00 UTC", "0{}MAR2023"),
        *("2023040{}_101500", "2023040{} 10:15:00", "2023-W0{}-1"),
    ],
)
def test_other_dates_must_be_parsed(form, count):
    cells = ["NA", *(form.format(each + 1) for each in range(count))]
    with pytest.raises(pf.DataError, match=r"'x' has .* in row 1.*to_datetime"):
        one_column(cells)
    assert decoded(one_column(cells, categorical="x")) == cells


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        ("2023-02-30", "no valid timestamp"),
        ("10:00", "no valid timestamp"),
        ("pending", "among ISO 8601"),
        ("03/04/2023", "among ISO 8601"),
    ],
)
def test_a_stray_among_dates_is_named(stray, message):
    with pytest.raises(pf.DataError, match=f"'{stray}' in row 3.*{message}"):
        one_column(["2023-01-01", "2023-01-02", "2023-01-03", stray])


def test_text_with_a_zone_does_not_mix_with_text_without():
    with pytest.raises(pf.DataError, match="row 1, with no time zone"):
        one_column(["2023-01-01T10:00Z", "2023-01-01T10:00"])


@pytest.mark.parametrize("count", [5, 200])
@pytest.mark.parametrize(
    "form",
    [
        *("{}kg", "EUR {}", "{}°C", "1,{:03}", "{},1", "1 {:03}", "{}%", "${}"),
        *("{}.1 mm", "1.{:03},50 €", "-${}.00", "{}.5 knots", "₺{}", "PLN {}"),
    ],
)
def test_formatted_numbers_are_refused_in_features_and_targets(form, count):
    cells = ["7", *map(form.format, range(count)), "NA"]
    message = "in row 1, a number with a unit.*Convert"
    for options in ({}, {"numeric": "x"}):
        with pytest.raises(pf.DataError, match=f"'x' has .*{message}"):
            one_column(cells, **options)
    for task in (None, "classification", "regression"):
        with pytest.raises(pf.DataError, match=f"'y' has .*{message}"):
            labelled(cells, task=task)


@pytest.mark.parametrize(
    "cells",
    [
        ["23", "35", "n.d.", "41", "52"],
        ["12 years", "15 years", "3 years", "40 years"],
        ["12kg", "15kg", "NA"],
        ["2023-01-01", "2023-01-02", "soon"],
    ],
)
def test_short_columns_are_checked_too(cells):
    with pytest.raises(pf.DataError, match="'x' has"):
        one_column(cells)


@pytest.mark.parametrize(
    "cells", [["02138", *map(str, range(10001, 10020)), "NA"], list(map(str, range(90200, 90220)))]
)
def test_many_codes_need_a_choice(cells):
    with pytest.raises(pf.DataError, match=r"row 0.*looks like a code.*numeric=.*categorical="):
        one_column(cells)
    assert feature_of(pd.Categorical(cells)).kind == "category"


@pytest.mark.parametrize("strays", [["n.d.", " "], ["<5"], ["unknown"] * 40])
def test_what_was_missing_in_training_is_missing_in_predicting(strays):
    table = {"x": [*strays, *map(str, range(20))], "y": ["gap"] * len(strays) + ["number"] * 20}
    with pytest.raises(pf.DataError, match=r"in row 0, but otherwise reads as numbers.*numeric="):
        pf.dataset(table)
    tree = pf.from_json(pf.to_json(pf.build(pf.dataset(table, numeric="x"))))
    assert pf.classify(tree, table).tolist() == table["y"]
    assert pf.classify_one(tree, [strays[0]]) == "gap"
    with pytest.raises(pf.DataError, match="needs a number"):
        pf.classify_one(tree, ["another"])


def test_numeric_needs_some_number():
    with pytest.raises(pf.DataError, match="none of its cells reads as a number: 'low'"):
        one_column(["low", "high"], numeric="x")


def test_a_marker_is_missing_for_one_question_and_is_no_bound():
    assert pf.answer(pf.Question("x", pf.AtMost(2, missing=1)), {"x": "NA"}) == 1
    tree = pf.build({"x": [1, 2], "y": [0, 1]})
    with pytest.raises(pf.SettingsError, match="no bound"):
        pf.prove(tree, pf.Always(0, where={"x": pf.Between("NA", 1)}))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Yes", "yes", "Yes ", "No"], "differ only in case"),
        ([">50K", ">50K.", "<=50K"], "differ only in case"),
        (["caf\xe9", "cafe\u0301"], "differ only in case"),
        (["yes", "no", ""], "row 2, which marks a missing label"),
        (["yes", "no", "NA"], "row 2, which marks a missing label"),
        (["2023-01-01", "2023-01-02"], "cannot hold times"),
        ([f"name {each % 1569}" for each in range(2000)], "1,569 classes in 2,000 rows"),
        (list(range(100)), "nearly one for each row"),
    ],
)
def test_doubtful_labels_need_categorical(labels, message):
    with pytest.raises(pf.DataError, match=f"{message}.*categorical="):
        labelled(labels, task="classification")
    assert set(labelled(labels, categorical="y").schema.classes) == set(labels)
    apart = pf.dataset(np.zeros((len(labels), 1)), target=labels, categorical="y")
    assert set(apart.schema.classes) == set(labels)


@pytest.mark.parametrize("labels", [["A", "A+", "A-"], ["+", "-"], ["none", "soft"], [".", ","]])
def test_real_labels_stay_apart(labels):
    assert set(labelled(labels).schema.classes) == set(labels)


@pytest.mark.parametrize("labels", [["0", "1", "NA"], ["0.5", "1.5", "-"]])
def test_a_marker_among_numbers_is_a_missing_label(labels):
    with pytest.raises(pf.DataError, match="row 2, but every row needs a label"):
        labelled(labels)


@pytest.mark.parametrize(
    "labels", [["low.", "high."], ["'low'", "high"], ["Low", "high"], ["L", "H"]]
)
def test_evaluate_refuses_labels_that_miss_the_classes(labels):
    tree = pf.build({"x": [1, 2], "y": ["low", "high"]})
    with pytest.raises(pf.DataError, match="Spell them alike"):
        pf.evaluate(tree, {"x": [1, 2], "y": labels})


def test_text_matches_the_one_category_that_it_spells():
    colors = ["green", "ros\xe9", "red", "Red"]
    tree = pf.build({"x": colors, "y": [0, 1, 2, 3]})
    cells = ["Green", "green ", "rose\u0301", "red", "Red"]
    assert pf.classify(tree, {"x": cells}).tolist() == [0, 0, 1, 2, 3]
    assert [pf.classify_one(tree, [each]) for each in cells] == [0, 0, 1, 2, 3]
    with pytest.warns(pf.DataWarning, match="unseen categories: 'RED'"):
        pf.classify_one(tree, ["RED"])


@pytest.mark.parametrize(
    "rows",
    [[600, 150, 90, 60, 40, 25, 15, 10, 6, 4], [135, 270, 270, 180, 90, 36, 12], [60] + [5] * 9],
)
def test_counts_need_a_task(rows):
    counts = np.repeat(np.arange(len(rows)), rows)
    with pytest.raises(pf.DataError, match="task="):
        labelled(counts)
    assert labelled(counts, task="regression").schema.task == "regression"


@pytest.mark.parametrize("rows", [[18] * 10, [900, 80, 20], [0, 500, 40, 30, 10]])
def test_digits_and_codes_are_classes(rows):
    assert labelled(np.repeat(np.arange(len(rows)), rows)).schema.task == "classification"


@pytest.mark.parametrize(
    "answers",
    [
        np.arange(200) % 2,
        np.random.default_rng(0).normal(size=200),
        np.where(np.arange(200) % 25, "usual", "rare"),
    ],
)
def test_a_copy_of_the_target_is_no_feature(answers):
    frame = pd.DataFrame({"y": answers, "x": np.arange(200.0)})
    with pytest.warns(pf.DataWarning, match="'y' is left out: it is a copy of the target"):
        assert pf.dataset(frame, target=frame.y.values) == pf.dataset(frame, target="y")
    bare = frame.set_axis([0, 1], axis=1)
    assert pf.dataset(bare, target=bare[0]) == pf.dataset(bare, target=0)
    assert pf.dataset(frame, target=frame.y.values, categorical="y").schema.names == ("y", "x")


def test_a_column_that_agrees_by_chance_or_in_part_stays():
    short, long = np.arange(12) % 2, np.arange(200) % 2
    assert pf.dataset({"a": short, "b": short + 1}, target=short).schema.names == ("a", "b")
    nearly = np.append(long[:-1], 0)
    assert pf.dataset({"a": nearly, "b": long + 1}, target=long).schema.names == ("a", "b")


@pytest.mark.parametrize("name", ["Unnamed: 0", "__index_level_0__", "Unnamed: 0.1", "", "index"])
def test_a_saved_index_is_no_feature_and_no_default_target(name):
    clean = {"x": np.arange(12) / 2, "y": np.arange(12) % 2}
    table = clean | {name: np.arange(12)}
    with pytest.warns(pf.DataWarning, match=f"{name!r} is left out"):
        assert pf.dataset(table) == pf.dataset(clean)
    assert pf.dataset(table, ignore=name) == pf.dataset(clean)
    assert pf.dataset(table, numeric=name).schema.names == ("x", name)


def test_a_quantity_called_index_stays():
    assert pf.dataset({"index": np.arange(12) / 2, "y": [0, 1] * 6}).schema.names == ("index",)


def test_an_index_in_another_order_is_refused():
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=["a", "b", "c"])
    series = pd.Series([0, 1, 1], index=["c", "a", "b"])
    for table, options in [
        (frame, {"target": series}),
        (frame, {"target": [0, 1, 1], "weights": series}),
        ({"x": frame["x"], "y": series}, {}),
    ]:
        with pytest.raises(pf.DataError, match="in another order"):
            pf.dataset(table, **options)
    assert pf.dataset(frame, target=series.reset_index(drop=True)).target.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "mid", "high"])),
    ],
)
def test_an_ordered_target_keeps_its_order(labels):
    data = labelled(labels)
    assert (data.schema.classes, data.schema.positive) == (("low", "high"), "high")
    assert pf.classify(pf.build(data, monotone={"x": 1}), data).tolist() == ["low", "high"]


@pytest.mark.parametrize(
    ("labels", "given", "positive"),
    [
        ([False, True], None, True),
        (["YES", "no"], None, "YES"),
        (["bad", "good"], None, None),
        (["bad", "good"], "bad", "bad"),
        ([0, 1, 2], np.int64(0), 0),
        ([2**60, 2**60 + 1], 2**60, 2**60),
    ],
)
def test_the_class_of_interest_survives_json(labels, given, positive):
    tree = pf.from_json(pf.to_json(pf.build(labelled(labels, positive=given))))
    assert (tree.schema.positive, type(tree.schema.positive)) == (positive, type(positive))


@pytest.mark.parametrize(("labels", "positive"), [("ab", "c"), ("ab", ["a"]), ([0.5, 1], 1)])
def test_positive_must_be_a_class(labels, positive):
    with pytest.raises(pf.SettingsError, match="positive="):
        labelled(list(labels), positive=positive)


def test_positions_are_read_only():
    schema = one_column(["a", "b"]).schema
    for positions in (schema.positions, schema.features[0].positions):
        with pytest.raises(TypeError):
            positions["a"] = 1


@pytest.mark.parametrize("options", [{}, {"numeric": "x"}])
def test_a_number_in_parentheses_is_refused_as_that(options):
    with pytest.raises(pf.DataError, match=r"'\(226.34\)' in row 1, a number in parentheses"):
        one_column(["12.5", "(226.34)", "7.25", "3.5"], **options)


@given(st.lists(st.floats(allow_nan=False) | st.integers(-99, 99), min_size=1, max_size=8))
def test_the_unicode_minus_sign_is_a_minus(numbers):
    texts = [repr(each).replace("-", "\u2212") for each in [*numbers, -226.34]]
    assert one_column(texts) == one_column([*numbers, -226.34])


@given(st.lists(st.booleans(), min_size=1), st.sampled_from([str, str.upper, str.lower]), MARKERS)
def test_booleans_saved_as_text_with_markers_give_the_clean_column(flags, case, marker):
    clean, texts = [*flags, None], [*(case(str(each)) for each in flags), marker]
    assert one_column(texts) == one_column(clean)
    tree = pf.build(one_column(texts))
    assert np.array_equal(*(pf.probabilities(tree, {"x": each}) for each in (texts, clean)))


def test_a_third_word_keeps_booleans_and_markers_as_text():
    assert feature_of(["TRUE", "NA", "maybe"]).categories == ("NA", "TRUE", "maybe")
