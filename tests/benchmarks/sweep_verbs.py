"""The sweep's verbs, each as our call and its peer's if it has one."""

import pickle
from copy import copy
from functools import partial
from itertools import cycle
from math import floor, inf
from operator import attrgetter

import numpy as np
import pandas as pd
from sklearn import inspection, metrics, model_selection
from sklearn import tree as sktree
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import pureforest as pf
from pureforest.sklearn import from_sklearn
from tests.benchmarks import peers
from tests.benchmarks.sweep_measuring import at_three_sizes
from tests.benchmarks.sweep_tables import orders
from tests.benchmarks.workloads import dense, ordinal_codes


def _anew(model, step):
    """A call of `step` on a copy of the model, which has none of its caches."""
    return lambda: step(copy(model))


def _on_a_deep_tree(rows):
    """`explain` keeps its caches, since it is called row after row."""
    cells, target = dense(rows)[0][:, :4].copy(), np.random.default_rng(0).integers(2, size=rows)
    data, fitted = pf.dataset(cells, target=target), peers.sklearn_tree(cells, target)()
    tree, shallow = pf.build(data), sktree.DecisionTreeClassifier(max_depth=8)
    text, anew, each_row = pf.to_json(tree), partial(_anew, tree), cycle(cells)

    def report():
        return metrics.classification_report(target, fitted.predict(cells), zero_division=0)

    def shuffle():
        return inspection.permutation_importance(fitted, cells, target, n_jobs=1)

    forest = RandomForestClassifier(20, max_depth=8, n_jobs=peers.CORES)
    return {
        "build_forest": (
            partial(pf.build_forest, data, trees=20, max_depth=8),
            partial(forest.fit, cells, target),
        ),
        "holdout": (
            partial(pf.holdout, data),
            partial(model_selection.train_test_split, cells, target, stratify=target),
        ),
        "cross_validate": (
            partial(pf.cross_validate, data, learner=pf.build(max_depth=8)),
            partial(model_selection.cross_validate, shallow, cells, target),
        ),
        "probabilities": (
            anew(pf.probabilities(rows=cells)),
            partial(fitted.predict_proba, cells),
        ),
        "evaluate": (anew(pf.evaluate(data=data)), report),
        "importances": (anew(pf.importances()), lambda: fitted.feature_importances_),
        "permutation_importances": (anew(pf.permutation_importances(data=data)), shuffle),
        "explain": (
            lambda: pf.explain(tree, next(each_row)),
            lambda: fitted.decision_path(next(each_row)[None]),
        ),
        "to_text": (
            anew(pf.to_text()),
            partial(sktree.export_text, fitted, max_depth=500, show_weights=True),
        ),
        "to_dot": (
            anew(pf.to_dot(max_depth=4)),
            partial(sktree.export_graphviz, fitted, max_depth=4, filled=True),
        ),
        "pickle": (
            anew(lambda tree: pickle.loads(pickle.dumps(tree))),
            lambda: pickle.loads(pickle.dumps(fitted)),
        ),
        "pruning_path": (anew(pf.pruning_path()), None),
        "prune": (anew(pf.prune(by=pf.MaxLeaves(10))), None),
        "audit": (anew(pf.audit(data=data)), None),
        "counterfactual": (anew(pf.counterfactual(row=cells[0], want=1 - target[0])), None),
        "walk": (anew(lambda tree: sum(1 for _ in pf.walk(tree))), None),
        "from_json": (partial(pf.from_json, text), None),
        **{
            name: (anew(getattr(pf, name)()), None)
            for name in ("to_json", "to_dict", "rules", "to_html", "to_python")
        },
        "to_sql": (anew(pf.to_sql(dialect="sqlite")), None),
    }


def verbs():
    """Four dense columns with random labels, which make a large and deep tree; scikit-learn."""
    return at_three_sizes(_on_a_deep_tree, (100, 40_000, 400_000), "rows")


def _leaf_rules(tree, names, levels):
    """Each leaf's bounds in words, with codes named by their `levels`. Leaves share the words."""
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    features, thresholds = tree.feature.tolist(), tree.threshold.tolist()
    rules, waiting = {}, [(0, {}, {})]
    while waiting:
        node, bounds, words = waiting.pop()
        if left[node] < 0:
            rules[node] = " and ".join(words.values())
            continue
        name, cut = names[features[node]], thresholds[node]
        low, high = bounds.get(name, (-1, len(levels[name])) if name in levels else (-inf, inf))
        for child, ends in ((left[node], (low, cut)), (right[node], (cut, high))):
            if name in levels:
                inside = levels[name][floor(ends[0]) + 1 : floor(ends[1]) + 1]
                text = f"{name} in {{{', '.join(inside)}}}"
            else:
                text = f"{ends[0]} < {name} <= {ends[1]}"
            waiting.append((child, {**bounds, name: ends}, {**words, name: text}))
    return pd.Series(rules)


def _on_untidy_rows(rows):
    """The peer has the table as float32 codes, and ours as a `Dataset`."""
    table, label, number = orders(rows)
    cells = ordinal_codes(table.assign(day=table.day.astype(int), y=0))
    data, amounts = pf.dataset(table, target=label), pf.dataset(table, target=number)
    counts, customer = np.exp(number / 3).round(), np.arange(rows) // 5
    counted = pf.dataset(table, target=counts, task="regression")
    limit, their_limit = {"max_leaves": rows // 20}, {"max_leaf_nodes": rows // 20}
    tree, regression = pf.build(data, **limit), pf.build(amounts, **limit)
    other = pf.build(pf.holdout(data)[0], **limit)
    fitted = peers.sklearn_tree(cells, label, **their_limit)()
    fitted_regression = peers.sklearn_tree(cells, number, regression=True, **their_limit)()
    anew = partial(_anew, tree)
    levels = {name: sorted(set(table[name])) for name in ("channel", "town")}

    def split(splitter):
        return [
            (table.take(train), table.take(test))
            for train, test in splitter.split(table, label, customer)
        ]

    def scores():
        shares = fitted.predict_proba(cells)[:, 1]
        measures = metrics.roc_auc_score, metrics.brier_score_loss, metrics.log_loss
        return [each(label, shares) for each in measures], metrics.f1_score(label, shares > 0.5)

    def intervals():
        errors = np.abs(fitted_regression.predict(cells) - number)
        return fitted_regression.predict(cells)[:, None] + np.quantile(errors, 0.9) * np.r_[-1, 1]

    def segments():
        figures = pd.Series(label).groupby(fitted.apply(cells)).agg(["size", "mean", "sem"])
        return figures.assign(rule=_leaf_rules(fitted.tree_, list(table), levels))

    return {
        "folds, by groups": (
            lambda: pf.folds(pf.dataset(table, target=label, groups=customer)),
            partial(split, model_selection.GroupKFold()),
        ),
        "folds, in order": (
            lambda: pf.folds(pf.dataset(table, target=label, order="day")),
            None,
        ),
        "build, poisson": (
            partial(pf.build, counted, criterion="poisson"),
            peers.sklearn_tree(cells, counts, regression=True, criterion="poisson"),
        ),
        "build, costs": (
            partial(pf.build, data, costs={(True, False): 5}),
            peers.sklearn_tree(cells, label, class_weight={True: 5, False: 1}),
        ),
        "build, start": (partial(pf.build, data, start=tree), peers.sklearn_tree(cells, label)),
        "search": (partial(pf.search, data, max_leaves=12), None),
        "learn": (partial(pf.learn, data), None),
        "decide, Recall": (
            anew(pf.decide(by=pf.Recall(True, 0.8, data))),
            lambda: metrics.precision_recall_curve(label, fitted.predict_proba(cells)[:, 1]),
        ),
        "refit": (anew(pf.refit(data=data)), None),
        "replace": (
            anew(pf.replace(node=1, question=pf.Question("noise", pf.AtMost(0)), data=data)),
            None,
        ),
        "intervals": (_anew(regression, pf.intervals(rows=amounts, data=amounts)), intervals),
        "evaluate, four scores": (
            anew(
                lambda tree: attrgetter("auc", "brier", "log_loss", "f1")(pf.evaluate(tree, data))
            ),
            scores,
        ),
        "segments": (anew(pf.segments(data=data)), segments),
        "importances, on data": (anew(pf.importances(data=data)), None),
        "permutation_importances, AUC": (
            anew(pf.permutation_importances(data=data, score="auc")),
            partial(inspection.permutation_importance, fitted, cells, label, scoring="roc_auc"),
        ),
        "bounds": (anew(pf.bounds(where={"price": pf.Between(10, 50)})), None),
        "diff, shares": (anew(pf.diff(b=other, shares=0.1)), None),
        "prove, Equivalent within": (anew(pf.prove(claim=pf.Equivalent(other, within=0.1))), None),
        "to_sql, probability": (anew(pf.to_sql(output="probability")), None),
        "to_html, with data": (anew(pf.to_html(data=data)), None),
    }


def untidy_verbs():
    """`orders`, and a tree with a leaf for every 20 rows; scikit-learn, with NumPy or pandas."""
    return at_three_sizes(_on_untidy_rows, (200, 10_000, 100_000), "rows")


def _on_ensembles(trees):
    """Trees of depth 6, and 2,000 rows. The calls on one row keep their caches."""
    import lightgbm
    import onnxruntime
    import shap
    import skl2onnx
    import xgboost

    cells, label = dense(5000)
    cells = cells.astype(np.float32)
    rows, row = cells[:2000], cells[0]
    fitted = RandomForestClassifier(trees, max_depth=6, random_state=0).fit(cells, label)
    booster = xgboost.XGBClassifier(n_estimators=trees, learning_rate=0.05).fit(cells, label)
    booster = booster.get_booster()
    light = lightgbm.LGBMClassifier(n_estimators=trees, max_depth=6, verbose=-1).fit(cells, label)
    histogram = HistGradientBoostingClassifier(max_iter=trees, max_depth=6).fit(cells, label)
    forest, boosted = from_sklearn(fitted), pf.from_xgboost(booster)
    anew, data = partial(_anew, boosted), pf.dataset(rows, target=label[:2000])
    text, their_text = pf.to_json(boosted), booster.save_raw("json")
    named = dict(zip(boosted.schema.names, row.tolist(), strict=True))
    near, answer = pf.around(named, dict.fromkeys(named, 0.2)), pf.predict_one(boosted, row)
    convert = partial(skl2onnx.to_onnx, fitted, rows[:1], options={"zipmap": False})
    start, their_graph = onnxruntime.InferenceSession, convert().SerializeToString()
    session = start(pf.to_onnx(forest).SerializeToString())
    columns = dict(zip(forest.schema.names, np.array(rows.T, float, order="C"), strict=True))
    feed = {each.name: columns[each.name] for each in session.get_inputs()}

    def shap_values():
        return booster.predict(xgboost.DMatrix(rows), pred_contribs=True)

    def reasons():
        """Each row's class, and the name, cell and SHAP value of its three strongest features."""
        values = shap_values()
        classes, values = values.sum(axis=1) > 0, values[:, :-1]
        pushes = np.where(classes[:, None], values, -values)
        top = (-pushes).argsort()[:, :3]
        picked = (np.take_along_axis(each, top, 1) for each in (rows, pushes))
        columns = (each.tolist() for each in (np.array(list(named), object)[top], *picked))
        return list(zip(classes.tolist(), map(tuple, map(zip, *columns)), strict=True))

    return {
        "from_xgboost, shap": (
            partial(pf.from_xgboost, booster),
            partial(shap.TreeExplainer, booster),
        ),
        "from_lightgbm, shap": (
            partial(pf.from_lightgbm, light),
            partial(shap.TreeExplainer, light),
        ),
        "from_sklearn, shap": (
            partial(from_sklearn, histogram),
            partial(shap.TreeExplainer, histogram),
        ),
        "leaves, scikit-learn": (partial(pf.leaves, forest, rows), partial(fitted.apply, rows)),
        "probabilities_one, XGBoost": (
            partial(pf.probabilities_one, boosted, row),
            partial(booster.inplace_predict, rows[:1]),
        ),
        "predictor, ONNX Runtime": (_anew(forest, pf.predictor()), partial(start, their_graph)),
        "refit, LightGBM": (
            _anew(forest, pf.refit(data=data)),
            partial(light.booster_.refit, rows, label[:2000]),
        ),
        "importances, on data": (anew(pf.importances(data=data)), None),
        "contributions, XGBoost": (anew(pf.contributions(rows=rows)), shap_values),
        "reasons, XGBoost": (anew(pf.reasons(rows=rows)), reasons),
        "explain": (partial(pf.explain, boosted, row), None),
        "bounds, near a row": (anew(pf.bounds(where=near)), None),
        "prove, near a row": (anew(pf.prove(claim=pf.Always(answer, near))), None),
        "audit": (_anew(forest, pf.audit()), None),
        "to_json, XGBoost": (anew(pf.to_json()), partial(booster.save_raw, "json")),
        "from_json, XGBoost": (
            partial(pf.from_json, text),
            partial(xgboost.Booster, model_file=their_text),
        ),
        "to_html": (anew(pf.to_html()), None),
        "to_sql": (anew(pf.to_sql()), None),
        "to_python": (anew(pf.to_python()), None),
        "to_onnx, skl2onnx": (_anew(forest, pf.to_onnx()), convert),
        "to_onnx, run beside skl2onnx's": (
            partial(session.run, None, feed),
            partial(start(their_graph).run, None, {"X": rows}),
        ),
    }


def ensembles():
    """Ensembles of depth 6 on 20 dense columns, and 2,000 rows. Each line names its peer."""
    return at_three_sizes(_on_ensembles, (3, 20, 200), "trees")
