"""Numbers with a unit are refused, and codes that look like them are not."""

import pytest

import pureforest as pf
from tests.tables.forms import decoded, one_column


@pytest.mark.parametrize(
    "forms",
    [
        ["{} apples"],
        ["{}KB", "{}MB"],
        ["{}K", "{}M"],
        ["{} kg/m2"],
        ['{}"'],
        ["{} fl oz"],
        ["{}.5 mL/min/1.73m2"],
        ["{} x10^9/L"],
        ["1e{} Pa"],
        [".{} ppm"],
        ["{}/min"],
    ],
)
@pytest.mark.parametrize("options", [{}, {"numeric": "x"}])
def test_many_numbers_with_any_unit_are_refused(forms, options):
    cells = ["7", *(form.format(each) for each in range(20) for form in forms)]
    with pytest.raises(pf.DataError, match="a number with a unit"):
        one_column(cells, **options)


@pytest.mark.parametrize(
    "cells",
    [
        *(["2", "3", "4", "5more"], ["None", "Stone", "NA"], ["10-19", "20-29", "30-39", "5-9"]),
        *(["1st", "2nd", "3rd"], ["2WD", "4WD", "AWD"], ["A11", "A12", "A13"], ["1", "2", "3"]),
        *(["02138", "10001", "NA"], ["jan", "feb", "mar"], ["36 months", "60 months"], ["", "?"]),
        *(["1.2.3", "1.2.10", "2.0.1"], ["3G", "4G", "5G"], ["0", "1", "2", "3+"]),
        [f"{row}{seat}" for row in range(1, 20) for seat in "AC"],
        [f"{each}th" for each in range(4, 20)],
        [f"{each}th floor" for each in range(4, 20)],
        [f"{row}{bay}" for row in range(1, 20) for bay in ("A1", "B2")],
        [f"{each} to {each + 4}" for each in range(0, 80, 5)],
        [*map(str, range(30)), *(f"PC {each}" for each in range(10))],
    ],
    ids=lambda cells: cells[-1],
)
def test_real_categories_stay_categories(cells):
    assert decoded(one_column(cells)) == cells
