import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from hypothesis import example, given
from hypothesis import strategies as st

import pureforest as pf
from tests.importing.peers import (
    AMOUNT,
    CODES,
    MARGIN,
    THREE,
    TWO,
    X,
    assert_same_estimates,
    assert_same_leaves,
    check_rows,
    expected_margins,
    frame_of,
)
from tests.serialization.examples import places

SMALL = {"n_estimators": 3, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
TYPES = ["q", "c", "q", "c", "q"]


def classifier(**options):
    return xgb.XGBClassifier(**SMALL | options)


def regressor(**options):
    return xgb.XGBRegressor(**SMALL | options)


def assert_matches(fitted, table):
    model, named = pf.from_xgboost(fitted), isinstance(table, pd.DataFrame)

    def check(rows):
        cells = frame_of(rows, table) if named else pd.DataFrame(rows).to_numpy(float)
        if named:
            cells = cells.astype(table.dtypes)
        answers = getattr(fitted, "predict_proba", fitted.predict)(cells)
        assert_same_estimates(model, rows, answers, 1e-5)
        # Leaves are given only for cells that are finite as float32.
        numbers = pd.DataFrame(cells).select_dtypes(float)
        finite = ~np.isinf(numbers.to_numpy(np.float32)).any(axis=1)
        if finite.any():
            assert_same_leaves(model, cells[finite], fitted.apply(cells[finite]))
            narrow = cells[finite].astype(dict.fromkeys(numbers, "f4") if named else "f4")
            assert_same_leaves(model, narrow, fitted.apply(narrow))

    # XGBoost refuses a name that it has not seen.
    check_rows(model, table, check, unseen=not named)
    return model


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (regressor(), MARGIN),
        (regressor(objective="count:poisson"), AMOUNT),
        (regressor(objective="reg:gamma", max_cat_to_onehot=9), AMOUNT),
        (regressor(objective="reg:tweedie", grow_policy="lossguide", max_leaves=6), AMOUNT),
        (regressor(objective="reg:absoluteerror", tree_method="approx"), MARGIN),
        (regressor(booster="dart", rate_drop=0.5, one_drop=True), MARGIN),
        (classifier(scale_pos_weight=3), TWO),
        (classifier(n_estimators=2), THREE),
        (classifier(n_estimators=1, num_parallel_tree=2, subsample=0.7), THREE),
    ],
)
def test_every_row_reaches_the_same_leaves(estimator, y):
    model = assert_matches(estimator.fit(X, y), X)
    assert model.schema.feature("city").categories == tuple("abcdef")
    assert {1, 3} <= set(model.asked)
    matrix = xgb.DMatrix(X[:1], enable_categorical=True)
    shap = estimator.get_booster().predict(matrix, pred_contribs=True)
    assert expected_margins(model) == pytest.approx(shap[..., -1].ravel(), abs=1e-5)


@pytest.mark.parametrize(
    "options", [{"feature_types": TYPES}, {"tree_method": "exact", "gamma": 9}]
)
def test_arrays_with_codes_or_pruned_nodes(options):
    fitted = regressor(**options, enable_categorical="feature_types" in options)
    assert assert_matches(fitted.fit(CODES, MARGIN), CODES).schema.names[0] == "x0"


@pytest.mark.parametrize(
    "objective",
    [
        "reg:squaredlogerror",
        "reg:pseudohubererror",
        "reg:quantileerror",
        "reg:logistic",
        "binary:logistic",
        "binary:logitraw",
        "survival:cox",
        "survival:aft",
        "rank:pairwise",
        "rank:ndcg",
        "rank:map",
    ],
)
@pytest.mark.parametrize("y", [TWO, 0 * TWO + 1])
def test_other_objectives(objective, y):
    matrix = xgb.DMatrix(CODES, y, label_lower_bound=AMOUNT, label_upper_bound=AMOUNT)
    options = {"quantile_alpha": 0.3} if "quantile" in objective else {}
    booster = xgb.train({"objective": objective, "nthread": 1, **options}, matrix, 2)
    assert_same_estimates(pf.from_xgboost(booster), CODES, booster.predict(matrix), 1e-5)


@given(threshold=st.floats(width=32, allow_nan=False), default_left=st.booleans())
@example(threshold=float(np.finfo(np.float32).min), default_left=False)
@example(threshold=float(np.finfo(np.float32).max), default_left=True)
def test_any_threshold(tmp_path_factory, threshold, default_left):
    document = json.loads(STUMP)
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["split_conditions"][0], tree["default_left"][0] = threshold, int(default_left)
    booster = xgb.Booster(model_file=bytearray(json.dumps(document).encode()))
    booster.set_param("nthread", 1)
    model = pf.from_xgboost(booster)
    with np.errstate(over="ignore"):
        near = np.array([threshold, model.trees[0].table.threshold[0], np.nan, 1e300, -1e300])
        for cells in (near, near.astype(np.float32)):
            cells = np.concatenate(
                [cells, *(np.nextafter(cells, end) for end in (-np.inf, np.inf))]
            )
            cells = cells[cells != np.inf, None] if threshold == -np.inf else cells[:, None]
            assert_same_estimates(model, cells, booster.inplace_predict(cells), 1e-6)


STUMP = regressor(n_estimators=1).fit([[0], [1]], [0, 1]).get_booster().save_raw("json")


def test_early_stopping_ends_where_the_source_does(tmp_path):
    fitted = classifier(n_estimators=50, early_stopping_rounds=2, learning_rate=1.5)
    fitted.fit(X[:150], THREE[:150], eval_set=[(X[150:], THREE[150:])], verbose=False)
    booster, model = fitted.get_booster(), pf.from_xgboost(fitted)
    assert len(model.trees) == 3 * (fitted.best_iteration + 1) < 3 * booster.num_boosted_rounds()
    assert_same_estimates(model, X, fitted.predict_proba(X), 1e-5)
    assert_same_estimates(pf.from_xgboost(booster), X, booster.inplace_predict(X), 1e-5)
    for source in (fitted, booster):
        source.save_model(tmp_path / "model.json")
        assert pf.from_xgboost(tmp_path / "model.json") == pf.from_xgboost(source)


def test_a_file_needs_no_xgboost(tmp_path):
    (tmp_path / "model.json").write_bytes(STUMP)
    code = "import sys, pureforest as pf; pf.from_xgboost(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.json"])
    assert not {b"xgboost", b"lightgbm", b"sklearn"} & set(loaded.split())


def test_names_can_be_given():
    fitted = classifier(feature_types=TYPES).fit(CODES, TWO)
    categories = {"city": X["city"].cat.categories}
    model = pf.from_xgboost(
        fitted, feature_names=X.columns, target="risk", classes=["lo", "hi"], categories=categories
    )
    rows = X.assign(branch=CODES[:, 3])
    assert model.schema.target == "risk"
    with pytest.warns(pf.DataWarning, match="city"):
        pf.classify(model, rows[:1].assign(city="elsewhere"))
    assert_same_estimates(
        model, rows.query("branch < 99"), fitted.predict_proba(CODES[CODES[:, 3] < 99]), 1e-6
    )
    assert set(pf.classify(model, rows.query("branch < 99"))) == {"lo", "hi"}


@pytest.mark.parametrize(
    "options",
    [
        {"classes": ["a"]},
        {"classes": "ab"},
        {"feature_names": ["a"] * 5},
        {"categories": ["city"]},
        {"categories": {"town": ["a"]}},
        {"categories": {"city": ["a"]}},
        {"categories": {"city": set("abcdef")}},
        {"categories": {"city": list("aabcde")}},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(pf.SettingsError, match=next(iter(options))):
        pf.from_xgboost(classifier().fit(X, TWO), **options)


def test_names_that_xgboost_cuts_wrongly_must_be_given():
    table = pd.DataFrame({"city": pd.Categorical(["Zürich", "Bern"] * 9, ["Zürich", "Bern"])})
    fitted = regressor().fit(table, [0, 1] * 9)
    with pytest.raises(pf.SettingsError, match="not ASCII"):
        pf.from_xgboost(fitted)
    model = pf.from_xgboost(fitted, categories={"city": table["city"].cat.categories})
    assert_same_estimates(model, table, fitted.predict(table), 1e-6)


def test_many_categories_are_not_all_listed():
    table = pd.DataFrame({"shop": pd.Categorical([f"s{each}" for each in range(600)])})
    fitted = regressor(max_cat_threshold=9).fit(table, np.arange(600) % 50 == 0)
    model = assert_matches(fitted, table)
    assert model.trees[0].root.split.question.cut.groups[1] == ()


@pytest.mark.parametrize(
    ("estimator", "y", "name"),
    [
        (xgb.XGBRegressor(booster="gblinear", n_estimators=1, n_jobs=1), MARGIN, "gblinear"),
        (regressor(objective=lambda y, p: (p - y, p * 0 + 1)), MARGIN, "custom objective"),
        (classifier(objective="binary:hinge"), TWO, "binary:hinge"),
        (classifier(objective="binary:logitraw"), TWO, "no classes"),
        (classifier(multi_strategy="multi_output_tree"), THREE, "vector leaves"),
        (regressor(), np.c_[MARGIN, AMOUNT], "several targets"),
        (regressor(missing=-999), MARGIN, "missing=-999"),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(estimator, y, name):
    with pytest.raises(pf.SettingsError, match=name):
        pf.from_xgboost(estimator.fit(CODES, y))


def test_several_margins_need_a_softmax():
    def objective(margins, rows):
        return margins - rows.get_label()[:, None], np.ones_like(margins)

    options = {"objective": "reg:squarederror", "num_class": 3, "nthread": 1}
    with pytest.raises(pf.SettingsError, match="several margins"):
        pf.from_xgboost(xgb.train(options, xgb.DMatrix(CODES, THREE), 1, obj=objective))


def test_what_an_estimator_before_version_2_saved_of_itself_is_heeded(tmp_path):
    booster, path = classifier().fit(CODES, TWO).get_booster(), tmp_path / "model.json"
    booster.set_attr(scikit_learn=json.dumps({"missing": np.nan, "classes_": ["bad", "good"]}))
    booster.save_model(path)
    assert pf.from_xgboost(path).schema.classes == ("bad", "good")
    booster.set_attr(scikit_learn=json.dumps({"missing": -999}))
    booster.save_model(path)
    with pytest.raises(pf.SettingsError, match="missing=-999"):
        pf.from_xgboost(path)


def test_other_sources_are_refused(tmp_path):
    regressor().fit(X, MARGIN).save_model(tmp_path / "model.ubj")
    with pytest.raises(pf.FormatError, match=r"ends in \.json"):
        pf.from_xgboost(tmp_path / "model.ubj")
    with pytest.raises(TypeError, match="got dict"):
        pf.from_xgboost({})
    for text in (b"", b"\xff", b"[]", b"{}", b"[" * 100_000, STUMP[:-9]):
        (tmp_path / "model.json").write_bytes(text)
        with pytest.raises(pf.FormatError, match=r"model\.json is not a sound XGBoost model"):
            pf.from_xgboost(tmp_path / "model.json")


SOUND = classifier(n_estimators=1, max_depth=2, booster="dart").fit(X, TWO).get_booster()
SOUND.set_attr(best_iteration="0", scikit_learn="{}")


@pytest.mark.parametrize("value", [..., None, -7, 0, 10**30, 1e200, np.nan, "0", "-1", [], {}])
def test_any_damage_is_refused_or_gives_a_usable_model(tmp_path, value):
    text = SOUND.save_raw("json")
    for *path, last in places(json.loads(text)):
        document = holder = json.loads(text)
        for key in path:
            holder = holder[key]
        holder[last] = value
        if value is ...:
            del holder[last]
        (tmp_path / "model.json").write_text(json.dumps(document))
        try:
            model = pf.from_xgboost(tmp_path / "model.json")
        except (pf.FormatError, pf.SettingsError):
            continue
        assert pf.from_json(pf.to_json(model)) == model
