import pytest

import pureforest as pf
from tests.public_data import read_reference, read_table


def test_id3_on_the_weather():
    tree = pf.id3(read_table("examples/weather_nominal"))
    assert tree.root.split.question.feature == "outlook"
    assert tree.root.split.gain == pytest.approx(0.2467, abs=1e-4)
    assert tree.n_leaves == 5


def test_id3_on_the_cars():
    train, test = read_table("examples/car_train"), read_table("examples/car_test")
    tree = pf.id3(train, max_depth=4, min_samples_split=3)
    assert (tree.root.split.question.feature, len(tree.root.children)) == ("safety", 3)
    assert tree.n_leaves == 65
    assert (pf.classify(tree, train) == train["class"]).sum() == 1096
    assert (pf.classify(tree, test) == test["class"]).sum() == 453
    assert set(pf.classify(pf.id3(train), test)) == set(train["class"])


def j48_label(lines, row):
    """Follow a row through J48's printout, whose column names have lost their underscores."""
    cells = {name.replace("_", ""): value for name, value in row.items()}
    depth = 0
    for line in lines:
        test, _, leaf = line.lstrip("| ").partition(": ")
        name, sign, value = test.split(" ", 2)
        cell = cells[name.replace("_", "")]
        if sign == "=":
            passes = str(cell).lower() == value.lower()
        else:
            passes = (cell <= float(value)) == (sign == "<=")
        if line.count("|") == depth and passes:
            if leaf:
                return leaf.split(" (")[0]
            depth += 1
    raise AssertionError(row)


@pytest.mark.parametrize("name", ["weather_nominal", "weather_numeric", "iris", "contact_lenses"])
def test_c45_predicts_the_training_rows_as_j48_does(name):
    reference = read_reference(f"j48_{name}")
    table = read_table(reference["data"].removesuffix(".csv"))
    expected = [j48_label(reference["default"]["tree"], row) for row in table.to_dict("records")]
    assert pf.classify(pf.c45(table), table).tolist() == expected


def test_c45_gets_as_many_cars_right_as_j48():
    """Their labels differ in tied leaves, where J48 goes by the order of its file's header."""
    table = read_table("tables/car")
    right = (pf.classify(pf.c45(table), table) == table["class"]).sum()
    assert right == read_reference("j48_car")["default"]["train_correct"]


@pytest.mark.parametrize("preset", [pf.id3, pf.c45])
def test_presets_refuse_regression(preset):
    with pytest.raises(pf.SettingsError, match="task='classification'"):
        preset({"x": [1, 2], "y": [0.5, 1.5]})
