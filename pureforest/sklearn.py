"""The bridge to scikit-learn: estimators that grow pureforest models, and `from_sklearn`.

An estimator only holds options and keeps scikit-learn's conventions. `fit` calls a learner such
as `build`, and leaves the value in `model_`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar, Literal, Self

import numpy as np
from toolz import valfilter

from pureforest.errors import DataError, SettingsError, check_choice, needs_extra, suggestion
from pureforest.evaluation.feature_importance import importances
from pureforest.growing.forests import MaxFeatures, build_forest
from pureforest.growing.training_data import forced_branches
from pureforest.growing.trees import build
from pureforest.importing.scikit_learn import converted
from pureforest.pipeline import verb
from pureforest.prediction.batches import on_rows, predicted, probabilities
from pureforest.prediction.deciding import decide
from pureforest.pruning.methods import Method, prune_below
from pureforest.recipes.learning import learn
from pureforest.recipes.searching import search
from pureforest.recipes.sizing import build_pruned
from pureforest.records.criteria import Criterion
from pureforest.records.dataset import Dataset
from pureforest.records.decisions import Costs, DecisionRule, Threshold, checked_rule
from pureforest.records.models import Forest, Model, Tree
from pureforest.records.options import Growth, settings_for
from pureforest.records.questions import Question
from pureforest.records.schema import Task
from pureforest.records.settings import Categories
from pureforest.records.values import label_order
from pureforest.runtime.arrays import Array, Floats
from pureforest.tables.datasets import Names, dataset
from pureforest.tables.roles import DEFAULT_TARGET

with needs_extra("sklearn"):
    from sklearn import ensemble, tree
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        assert_all_finite,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )

__all__ = ["ForestClassifier", "ForestRegressor", "TreeClassifier", "TreeRegressor", "from_sklearn"]

_CONVERTIBLE = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
# What to write here for an option of scikit-learn's own trees and forests.
_COUNTERPARTS = {
    "random_state": "seed=",
    "n_estimators": "trees=, on a forest",
    "n_jobs": "threads=",
    "class_weight": "class_weights=",
    "max_leaf_nodes": "max_leaves=",
    "min_weight_fraction_leaf": "min_samples_leaf=, with a share below 1",
    "min_impurity_decrease": "min_gain=, which is not scaled by the node's share of the rows",
    "monotonic_cst": "monotone=, a mapping by name",
    "ccp_alpha": "prune=CostComplexity(alpha, risk='impurity'), on a tree",
    "oob_score": "out_of_bag(estimator.model_, data), on a forest",
}


class _OptionError(SettingsError, TypeError):
    """A constructor's unknown keyword is a `TypeError`, and that of `set_params` a `ValueError`."""


def _refuse_foreign(kind: type[Any], names: Iterable[str]) -> None:
    for name in filter(_COUNTERPARTS.__contains__, names):
        try:
            signature(kind.__init__).bind_partial(**{name: None})  # A subclass may take it.
        except TypeError:
            advice = f"Use {_COUNTERPARTS[name]}."
            raise _OptionError(f"{kind.__name__} has no option {name}=. {advice}") from None


def _set_params(estimator: Any, /, **params: Any) -> Any:
    """Change options, as on any scikit-learn estimator."""
    _refuse_foreign(type(estimator), params)
    return BaseEstimator.set_params(estimator, **params)


@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]

    criterion: Criterion | None = None
    categories: Categories = "subset"
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_split: float | None = None
    min_samples_leaf: float | None = None
    min_cases: float | None = None
    min_gain: float | None = None
    class_weights: Mapping[Any, float] | Literal["balanced"] | None = None
    costs: Mapping[tuple[Any, Any], float] | Costs | None = None
    decision: DecisionRule | None = None
    monotone: Mapping[str, int] | None = None
    max_bins: int | None = None
    guard_categories: bool | None = None
    start: Question | Tree | None = None
    categorical: Names = None
    numeric: Names = None
    positive: Any = None
    seed: int = 0
    threads: int | None = None

    set_params = _set_params

    def __new__(cls, *_: Any, **options: Any) -> Self:
        _refuse_foreign(cls, options)
        estimator: Self = super().__new__(cls)
        return estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow `model_` on a table, whose text, dates and missing cells are taken as they are."""
        if y is None:
            raise DataError(f"{self!r} requires y to be passed, but the target y is None.")
        table, answers = self._checked(X, reset=True), column_or_1d(y, warn=True)
        if self._task == "classification" and answers.dtype.kind == "f":
            assert_all_finite(answers, input_name="y")
            check_classification_targets(answers)
        # An array would lose the name, the mask, or the order of the categories.
        is_richer = hasattr(y, "name") or hasattr(y, "categories")
        target = np.ma.ravel(y) if np.ma.is_masked(y) else y if is_richer else answers
        costs = self.costs if isinstance(self.costs, Costs | None) else Costs(self.costs)
        weighed = [*_labels_of(costs), *_labels_of(self.class_weights)]
        positive = self.positive
        if positive is not None and self._task == "classification":
            lacking = _lacking("positive", [positive], set(answers.tolist()), weighed)
            positive = None if lacking else positive
        data = dataset(
            table,
            target=target,
            weights=None if sample_weight is None else _row_weights(sample_weight, len(answers)),
            categorical=self.categorical,
            numeric=self.numeric,
            task=self._task,
            positive=positive,
        )
        # An option left at `None` is left to the function that grows the model.
        given = {name: getattr(self, name) for name in (*Growth.__annotations__, "threads")}
        classes = data.schema.classes
        if classes and isinstance(self.class_weights, Mapping):
            given["class_weights"] = _weights_among(classes, self.class_weights)
        if classes and costs is not None:
            given["costs"] = _among("costs", classes, costs)
        if not isinstance(self.decision, DecisionRule | None):
            raise SettingsError(
                f"decision must be Costs, Threshold or None; got {self.decision!r}."
            )
        rule = self.decision and _among("decision", classes, self.decision, weighed)
        decision = checked_rule(data.schema, rule)
        model: Any = self._grown(data, **valfilter(lambda value: value is not None, given))
        self.model_: Model = model if decision is None else decide(model, by=decision)
        if classes:
            # scikit-learn expects sorted classes, where an ordered target keeps its own order.
            self._class_order = sorted(range(len(classes)), key=lambda at: label_order(classes[at]))
            self.classes_ = np.array(classes, answers.dtype)[self._class_order]
        return self

    def predict(self, X: Any) -> Array:
        """The class or the number for each row."""
        rows, model = self._rows(X), self.model_
        found = on_rows(predicted, model, rows, self.threads)
        if not model.schema.classes:
            return found
        return self.classes_[np.argsort(self._class_order)].take(found)

    @property
    def feature_importances_(self) -> Floats:
        """`importances(model_)` for each column of `X`, in order."""
        check_is_fitted(self)
        schema, shares = self.model_.schema, importances(self.model_)
        columns = schema.columns[: getattr(self, "n_features_in_", -1)]
        return np.array([shares.get(name, 0.0) for name in columns])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _grown(self, data: Dataset, **options: Any) -> Model:
        raise NotImplementedError

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = self._checked(X, reset=False)
        # scikit-learn matches by position if there were no names to fit with.
        by_position = hasattr(rows, "columns") and not hasattr(self, "feature_names_in_")
        return np.asarray(rows) if by_position else rows

    def _checked(self, X: Any, reset: bool) -> Any:
        """Check names and width. Frames and lists are not made arrays, which would lose types."""
        if isinstance(X, Mapping) and not hasattr(X, "shape"):  # One sparse format is a dict.
            return X
        is_numeric = type(X) is np.ndarray and X.dtype.kind in "iuf"
        is_matrix = (is_numeric or np.ma.isMaskedArray(X)) and X.ndim == 2 and X.size > 0
        as_it_is = is_matrix or hasattr(X, "columns") or isinstance(X, list | tuple)
        leniency = {"dtype": None, "ensure_all_finite": False, "accept_sparse": "csc"}
        return validate_data(self, X, reset=reset, skip_check_array=as_it_is, **leniency)


def _is_absent(label: object, classes: Collection[object]) -> bool:
    """Whether a label may be a class that this fold lacks, rather than a misspelling of one."""
    if label in classes:
        return False
    spellings = {str(each).strip().casefold() for each in classes}
    is_alike = any(isinstance(each, str) == isinstance(label, str) for each in classes)
    return is_alike and str(label).strip().casefold() not in spellings


def _labels_of(option: object) -> list[object]:
    """The labels that costs or class weights name."""
    if isinstance(option, Costs):
        return [label for key, _ in option.entries for label in key]
    return list(option) if isinstance(option, Mapping) else []


def _lacking(
    option: str,
    named: Sequence[object],
    classes: Collection[object],
    weighed: Sequence[object] = (),
) -> list[object]:
    """The labels that an option names and this fold lacks.

    As in scikit-learn, a label may be a misspelling so long as some class is left unnamed. A lone
    class has nothing to be weighed against, so there it does no harm. The `weighed` labels, of
    the weights and the costs, get this check themselves.
    """
    absent = [label for label in named if _is_absent(label, classes)]
    unnamed = [label for label in classes if label not in named]
    doubtful = [label for label in absent if label not in weighed]
    if doubtful and unnamed and len(classes) > 1:
        raise SettingsError(
            f"{option} names {doubtful[0]!r}, which is not a class of y. "
            f"{suggestion(doubtful[0], sorted(unnamed, key=str))} If only this fold lacks it, use "
            "stratified folds, or name it and every other class in the weights or costs."
        )
    return absent


def _weights_among(classes: Collection[object], weights: Mapping[Any, float]) -> dict[Any, float]:
    absent = _lacking("class_weights", list(weights), classes)
    return {label: weight for label, weight in weights.items() if label not in absent}


def _among(
    option: str, classes: Collection[object], rule: DecisionRule, weighed: Sequence[object] = ()
) -> DecisionRule | None:
    """A rule without what it says of classes that this fold lacks."""
    if isinstance(rule, Threshold):
        return None if _lacking(option, [rule.label], classes, weighed) else rule
    absent = _lacking(option, _labels_of(rule), classes, weighed)
    return Costs((key, cost) for key, cost in rule.entries if set(key).isdisjoint(absent))


def _row_weights(sample_weight: Any, n_rows: int) -> Floats:
    if np.ma.is_masked(sample_weight):
        raise DataError("sample_weight has masked cells, but every row needs a weight. Fill them.")
    weights = np.asarray(sample_weight, np.float64)
    if not weights.any():
        raise DataError("Every sample_weight is zero. Some row must have a weight above that.")
    return weights if weights.ndim else np.full(n_rows, weights)


@dataclass(kw_only=True, eq=False, repr=False)
class _OneTree(_Estimator):
    learner: Literal["build", "search", "learn"] = "build"
    effort: float = 1
    prune: Method | Literal["cv", "cv_one_se"] | None = None

    def _grown(self, data: Dataset, **options: Any) -> Tree:
        learners = {
            "build": build(progress=False, **options),
            "search": search(effort=self.effort, seed=self.seed, progress=False, **options),
            "learn": learn(seed=self.seed, progress=False, **options),
        }
        check_choice("learner", self.learner, learners)
        if isinstance(self.prune, Method):
            grown = learners[self.learner](data)
            settings = settings_for(data.schema, {"start": self.start})
            return prune_below(grown, self.prune, forced_branches(data, settings, grown.table))
        if self.prune is None:
            return learners[self.learner](data)
        if self.prune not in ("cv", "cv_one_se"):
            raise SettingsError(
                "prune must be 'cv', 'cv_one_se', None or a method such as CostComplexity(0.01); "
                f"got {self.prune!r}."
            )
        if self.learner != "build":
            raise SettingsError(
                f"prune={self.prune!r} is for learner='build'. Leave it out: 'learn' picks its own "
                "size, and 'search' takes max_leaves."
            )
        one_se = self.prune == "cv_one_se"
        return build_pruned(data, one_se=one_se, seed=self.seed, progress=False, **options)


@dataclass(kw_only=True, eq=False, repr=False)
class _ManyTrees(_Estimator):
    trees: int = 100
    max_features: MaxFeatures = "auto"

    def _grown(self, data: Dataset, **options: Any) -> Forest:
        options |= {"trees": self.trees, "max_features": self.max_features, "seed": self.seed}
        return build_forest(data, progress=False, **options)


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    _task = "classification"

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "classes_" in state and "_class_order" not in state:  # Pickled by version 0.1.0.
            self._class_order = list(range(len(self.classes_)))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's class shares, with a column for each of `classes_`."""
        rows = self._rows(X)
        shares = probabilities(self.model_, rows, threads=self.threads)
        order = self._class_order
        return shares if order == sorted(order) else shares.take(order, axis=1)


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    _task = "regression"


class TreeClassifier(_Classifier, _OneTree):
    """A classification tree for scikit-learn. After `fit`, `model_` is the `Tree`.

    Options are `build`'s, and `dataset`'s `categorical`, `numeric` and `positive`. `learner` is
    "build", "learn", or "search" with its `effort`. `prune` is a pruning method, or "cv" or
    "cv_one_se" for `build_pruned`. Whatever is random follows from `seed`.
    A `decision`, which is `Costs` or a `Threshold`, changes `predict` and nothing else.

    >>> TreeClassifier(max_depth=1).fit([["red"], ["green"]], ["Grape", "Apple"]).model_
    <Tree for 'y': 2 leaves, depth 1>
    """


class TreeRegressor(_Regressor, _OneTree):
    """A regression tree for scikit-learn, with the options of `TreeClassifier`."""


class ForestClassifier(_Classifier, _ManyTrees):
    """A random forest of classes for scikit-learn. After `fit`, `model_` is the `Forest`.

    Options are `build_forest`'s, `dataset`'s `categorical`, `numeric` and `positive`, and the
    `decision` of `TreeClassifier`.
    """


class ForestRegressor(_Regressor, _ManyTrees):
    """A random forest of numbers for scikit-learn, with the options of `ForestClassifier`."""


@verb
def from_sklearn(
    estimator: Any, /, *, feature_names: Sequence[str] | None = None, target: str = DEFAULT_TARGET
) -> Model:
    """A fitted scikit-learn tree, forest or gradient boosting as a model that predicts the same.

    Features take the names the estimator was fitted with, or `feature_names`, or x0, x1, ...
    Where scikit-learn rounds cells to float32 before it compares them, each threshold is moved
    to the last float64 that it would still send to the first child.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> fitted = DecisionTreeClassifier().fit([[1], [3]], ["Grape", "Apple"])
    >>> print(from_sklearn(fitted, feature_names=["diameter"]).root.split.question)
    Is diameter <= 2.0000001192092896?
    """
    if not isinstance(estimator, _CONVERTIBLE):
        raise TypeError(
            "from_sklearn takes a DecisionTree, ExtraTree, RandomForest, ExtraTrees, "
            "GradientBoosting or HistGradientBoosting classifier or regressor; got "
            f"{type(estimator).__name__}. Of a Pipeline pass the last step, and of a search its "
            "best_estimator_."
        )
    check_is_fitted(estimator)
    return converted(estimator, feature_names, target)
