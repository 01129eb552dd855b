import enum
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pureforest as pf
from pureforest import Feature
from pureforest.tables.raw.canonical import canonical
from tests.tables.forms import decoded, feature_of, one_column

GAPS = [None, nan, np.float32(nan), pd.NA, pd.NaT, np.datetime64("NaT"), np.timedelta64("NaT")]
GAPS += [Decimal("NaN"), np.ma.masked, pa.scalar(None, pa.int8())]
NOON = datetime(2024, 2, 29, 12)
PARIS = ZoneInfo("Europe/Paris")
LEVELS = ["low", "mid", "high"]
Color = enum.Enum("Color", ["RED", "BLUE"])
Size = enum.StrEnum("Size", {"S": "small"})


@pytest.mark.parametrize("gap", GAPS, ids=repr)
@pytest.mark.parametrize("cell", [1.5, 2, "a", True, NOON, timedelta(1)], ids=repr)
def test_every_null_is_missing(cell, gap):
    assert canonical(gap) is None
    assert canonical(cell) is not None
    assert decoded(one_column([cell, gap])) == [cell, None]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([Decimal("0.1"), Decimal(2), Fraction(1, 4)], "number", [0.1, 2, 0.25]),
        (pa.array([Decimal("0.10"), None]), "number", [0.1, None]),
        (pl.Series([Decimal("0.10"), None]), "number", [0.1, None]),
        (pl.Series([1, None], dtype=pl.Int128), "number", [1, None]),
        ([np.int8(1), np.float16(0.5), True], "number", [1, 0.5, 1]),
        ([inf, -inf, 10**30], "number", [inf, -inf, 1e30]),
        (range(2), "number", [0, 1]),
        ([True, None, np.False_], "category", [True, None, False]),
        (["", " ", np.str_("a")], "category", ["", " ", "a"]),
        ([2, 4.0, "5more", True, 1], "category", ["2", "4", "5more", "True", "1"]),
        ([Color.RED, Size.S], "category", ["RED", "small"]),
        ([uuid.UUID(int=0)], "category", [str(uuid.UUID(int=0))]),
        (np.array(["2024-02"], "M8[M]"), "date", [date(2024, 2, 1)]),
        (pd.period_range("2024-02", periods=1, freq="M"), "date", [date(2024, 2, 1)]),
        ([datetime(1969, 12, 31), date(1, 1, 1)], "date", [date(1969, 12, 31), date(1, 1, 1)]),
        ([NOON, NOON.date()], "timestamp", [NOON, datetime(2024, 2, 29)]),
        ([np.datetime64(NOON, "m"), pd.Timestamp(NOON)], "timestamp", [NOON, NOON]),
        (np.array([-1], "m8[ns]"), "duration", [timedelta(microseconds=-1)]),
        ([pd.Timedelta(-1)], "duration", [timedelta(microseconds=-1)]),
        (np.array([2], "m8[W]"), "duration", [timedelta(14)]),
        (pa.array([1, None], pa.time32("s")), "time", [time(0, 0, 1), None]),
    ],
)
def test_types_decide_the_kind(cells, kind, values):
    data = one_column(cells)
    assert (data.schema.features[0].kind, decoded(data)) == (kind, values)


def test_negative_zero_is_zero():
    negative = pf.dataset([[-0.0, -0.0], [1, 0.5]], weights=[-0.0, 1])
    assert negative.fingerprint == pf.dataset([[0.0, 0.0], [1, 0.5]], weights=[0, 1]).fingerprint


@pytest.mark.parametrize(
    "cells",
    [
        [0, 5e-8],
        [2**24, 2**24 + 1],
        [1, 1 + 2**-52],
        [2**53 - 1, 2**53],
        np.array([2**60, 2**63], np.uint64),
        [NOON, NOON + timedelta(seconds=30)],
        pd.to_datetime([0, 1000]),
        [date.max, date.min],
    ],
)
def test_close_values_stay_apart(cells):
    assert len(one_column(cells).columns.levels(0)) == 2


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
def test_integers_that_would_merge_are_refused(make):
    cells = make([2**53, 2**53 + 1])
    with pytest.raises(pf.DataError, match=f"'x' holds {2**53} and {2**53 + 1}"):
        one_column(cells)
    assert feature_of(cells, categorical="x").categories == (2**53, 2**53 + 1)


@pytest.mark.parametrize("make", [list, pd.array, pl.Series, pa.array])
def test_integers_that_would_merge_are_refused_beside_gaps(make):
    with pytest.raises(pf.DataError, match="same as float64"):
        one_column(make([-(2**62), None, 1 - 2**62]))


@pytest.mark.parametrize(
    "cells",
    [
        np.array([1, 2], "M8[ns]"),
        [pd.Timestamp(1), pd.Timestamp(2)],
        [datetime(9000, 1, 1), datetime(9000, 1, 1, microsecond=1)],
        pl.Series([datetime(9000, 1, 1), datetime(9000, 1, 1, microsecond=1)]),
    ],
)
def test_times_that_would_merge_are_refused(cells):
    with pytest.raises(pf.DataError, match="'x' holds different times"):
        one_column(cells)


def test_times_that_python_cannot_hold_are_refused():
    with pytest.raises(pf.DataError, match="outside the range"):
        one_column(np.array(["12000-01-01"], "M8[D]"))


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
def test_zoned_timestamps_are_instants(make):
    data = one_column(make([NOON.replace(tzinfo=PARIS), None]))
    assert data.schema.features[0] == Feature("x", "timestamp", zone="Europe/Paris")
    assert decoded(data) == [datetime(2024, 2, 29, 11, tzinfo=UTC), None]


@pytest.mark.parametrize("make", [list, pd.Series, pa.array])
def test_a_fixed_offset_names_its_zone(make):
    assert feature_of(make([NOON.replace(tzinfo=timezone(timedelta(hours=-5)))])).zone == "-05:00"


def test_several_zones_make_utc():
    assert feature_of([NOON.replace(tzinfo=PARIS), NOON.replace(tzinfo=UTC)]).zone == "UTC"


@pytest.mark.parametrize("other", [NOON.replace(tzinfo=UTC), timedelta(1), time(1), "soon", 3])
def test_times_mix_with_nothing_else(other):
    with pytest.raises(pf.DataError, match=r"'x' has .* in row 1, beside 2024-02-29 12:00:00"):
        one_column([NOON, other])


def dictionary(indices, ordered):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), LEVELS, ordered=ordered)


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical(["low", None, "high"], LEVELS),
        pl.Series(["low", None, "high"], dtype=pl.Categorical),
        dictionary([0, None, 2], ordered=False),
        pa.chunked_array(
            [pa.array(part).dictionary_encode() for part in (["low", None], ["high"])]
        ),
    ],
)
def test_a_plain_categorical_is_its_used_categories(cells):
    assert one_column(cells) == one_column(["low", None, "high"])


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical(["high", None, "low"], LEVELS, ordered=True),
        pl.Series(["high", None, "low"], dtype=pl.Enum(LEVELS)),
        dictionary([2, None, 0], ordered=True),
    ],
)
def test_an_ordered_categorical_keeps_every_level(cells):
    data = one_column(cells)
    assert data.schema.features[0] == Feature("x", "ordinal", LEVELS)
    assert decoded(data) == ["high", None, "low"]


def test_bins_from_pandas_are_ordinal_text():
    assert feature_of(pd.cut([1, 11], [0, 5, 20])) == Feature("x", "ordinal", ["(0, 5]", "(5, 20]"])


@pytest.mark.parametrize("cells", [[2, None, 10], [2.0, nan, 10.0], pl.Series([2, None, 10])])
def test_whole_numbers_as_categories_are_integers(cells):
    assert feature_of(cells, categorical=["x"]) == Feature("x", "category", [2, 10])
    assert feature_of(pd.Categorical(list(cells))) == Feature("x", "category", [2, 10])


def test_other_values_as_categories():
    assert feature_of([2.5, 1.0], categorical="x") == Feature("x", "category", [1, 2.5])
    for dates in ([NOON.date()], pd.to_datetime([NOON.date()])):
        assert feature_of(dates, categorical="x").categories == ("2024-02-29",)
    with pytest.raises(pf.DataError, match="inf in row 1, which cannot be a category"):
        one_column([1, inf], categorical="x")


@pytest.mark.parametrize("count", [255, 256, 257, 4000])
@pytest.mark.parametrize("make", [list, pd.Categorical, pl.Series])
def test_many_categories_beside_gaps(count, make):
    cells = [f"c{number}" for number in range(count)] * 2 + [None]
    assert decoded(one_column(make(cells))) == cells


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([None] * 2, dtype=dtype)
        for dtype in (object, float, "string", "Int64", "boolean", "category", "datetime64[ns]")
    ]
    + [
        pl.Series([None] * 2, dtype=dtype)
        for dtype in (pl.Null, pl.String, pl.Categorical, pl.Time)
    ]
    + [
        pa.nulls(2, kind) for kind in (pa.null(), pa.string(), pa.bool_(), pa.timestamp("s", "UTC"))
    ],
)
def test_an_empty_column_is_the_same_whatever_its_type(cells):
    assert one_column(cells) == one_column([None, None])


def identifiers(unique, repeated=0):
    return [f"id{number}" for number in range(unique)] + ["same"] * repeated


@pytest.mark.parametrize("cells", [identifiers(51), identifiers(90, repeated=10)])
def test_an_identifier_is_left_out(cells):
    table = {"id": cells, "x": range(len(cells)), "label": [True] * len(cells)}
    with pytest.warns(pf.DataWarning, match="'id' is left out") as caught:
        data = pf.dataset(table)
    assert [warning.filename for warning in caught] == [__file__]
    assert data == pf.dataset(table, ignore="id")
    assert pf.dataset(table, categorical=["id"]).schema.names == ("id", "x")


@pytest.mark.parametrize("cells", [identifiers(50), identifiers(89, repeated=11)])
def test_text_short_of_an_identifier_is_kept(cells):
    assert decoded(one_column(cells)) == cells


@pytest.mark.parametrize(
    "levels",
    [[2.5, 0.5, 1.5], [3.0, 1.0, 2.0], ["low", 2, "high"], pd.date_range("2024-01-01", periods=3)],
)
def test_an_ordered_categorical_of_any_type_splits_only_along_its_order(levels):
    data = one_column(pd.Categorical(levels, categories=levels, ordered=True))
    assert data.schema.features[0].kind == "ordinal"
    assert data.columns.values(0).tolist() == [0, 1, 2]
    assert pf.build(data).n_leaves == 3


def test_the_longest_durations_are_values_too():
    cells = [timedelta.min, timedelta(0), timedelta(timedelta.max.days, 86_000), timedelta.max]
    tree = pf.build(pf.dataset({"x": cells, "y": list("abcd")}))
    assert pf.classify(pf.from_json(pf.to_json(tree)), {"x": cells}).tolist() == list("abcd")


@pytest.mark.parametrize(
    ("strays", "repeats", "is_refused"), [(60, 1, True), (100, 1, False), (100, 3, True)]
)
def test_strays_count_the_same_wherever_they_lie(strays, repeats, is_refused):
    cells = [f"c{each}" for each in range(strays)] + [f"{each}.5" for each in range(600)] * repeats
    for column in (cells, cells[::-1]):
        table = {"x": column * 3, "y": np.arange(3 * len(column)) % 2}
        if is_refused:
            with pytest.raises(pf.DataError, match="otherwise reads as numbers"):
                pf.dataset(table)
        else:
            assert pf.dataset(table).schema.features[0].kind == "category"
