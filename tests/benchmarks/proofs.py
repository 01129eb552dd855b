"""Proofs on ensembles, beside Veritas. Each side starts from a model that it has already read."""

import time
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

import pureforest as pf
from tests.benchmarks.measuring import Line, at_least, duration
from tests.public_data import read_table

BOXES = {
    "spambase": {"char_freq_!": (0, 0.3), "char_freq_$": (0, 0.05), "word_freq_remove": (0, 0.1)},
    "california_housing": {
        "medianIncome": (2.5, 4.7),
        "latitude": (34, 37.7),
        "housingMedianAge": (18, 37),
    },
    "adult": {"age": (28, 48), "education-num": (9, 12), "hours-per-week": (40, 45)},
}
REGRESSION = "california_housing"
FORESTS = {"forest 100 x 6": (100, 6), "forest 50 x 10": (50, 10), "forest 20, full": (20, None)}
BOOSTED = {"XGBoost 100 x 4": 4, "XGBoost 100 x 6": 6}
KINDS = [*FORESTS, *BOOSTED]
CONSTRAINED = "XGBoost 100 x 6, monotone"


@cache
def coded(name):
    """A table's features and target, with text as sorted codes."""
    table = read_table(f"tables/{name}")
    numbers = table.apply(
        lambda each: each if each.dtype.kind in "if" else pd.factorize(each, sort=True)[0]
    )
    return numbers.iloc[:, :-1].astype(float).fillna(0), numbers.iloc[:, -1]


@cache
def fitted(name, kind):
    import xgboost
    from sklearn import ensemble

    cells, target = coded(name)
    task = "Regressor" if name == REGRESSION else "Classifier"
    if kind in FORESTS:
        size, depth = FORESTS[kind]
        learner = getattr(ensemble, f"RandomForest{task}")(
            size, max_depth=depth, max_features="sqrt"
        )
    else:
        rising = {next(iter(BOXES[name])): 1} if kind == CONSTRAINED else None
        learner = getattr(xgboost, f"XGB{task}")(
            n_estimators=100, max_depth=BOOSTED.get(kind, 6), monotone_constraints=rising
        )
    names = [each.replace("[", "bracket") for each in cells]  # XGBoost refuses that sign.
    return learner.set_params(random_state=0).fit(cells.set_axis(names, axis=1), target)


@cache
def imported(name, kind):
    from pureforest.sklearn import from_sklearn

    model = (from_sklearn if kind in FORESTS else pf.from_xgboost)(fitted(name, kind))
    for _ in range(2):  # One call lays out the leaves, and the next loads the kernel.
        pf.bounds(model, timeout=0.05)
    return model


def box_of(name):
    """Each feature's least and greatest value."""
    return [BOXES[name].get(each, (-np.inf, np.inf)) for each in coded(name)[0]]


def where_of(model, box):
    return {name: pf.Between(*ends) for name, ends in zip(model.schema.names, box, strict=True)}


def clocked(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def our_extreme(model, box, sign, timeout):
    """One end of `bounds`, or `None` if time ran out."""
    from pureforest.verification.bounding import furthest
    from pureforest.verification.clock import timed
    from pureforest.verification.where import region_where

    region = region_where(model.schema.feature, where_of(model, box), model)
    with timed("", timeout, None) as clock:
        ((limit, reached, _),) = furthest(model, model.schema.positive, region, [sign], clock)
    return reached if limit == reached else None


@cache
def peer_trees(name, kind, sign):
    import veritas

    trees = veritas.get_addtree(fitted(name, kind), silent=True)
    return trees if sign > 0 else trees.negate_leaf_values()


def peer_search(trees, box, timeout, above=None):
    """Veritas's best solution, if it finishes, and whether it did."""
    import veritas

    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.focal_eps, config.stop_when_optimal, config.max_memory = 1.0, True, 4 * 2**30
    if above is not None:
        config.ignore_state_when_worse_than = above
        config.stop_when_atleast_bound_better_than = above
    # Its intervals leave out their upper end, and its thresholds are those of float32 cells.
    ends = np.array(box, np.float32).astype(float)
    ends[:, 1] = np.nextafter(ends[:, 1], np.inf)
    search = config.get_search(trees, {at: veritas.Interval(*each) for at, each in enumerate(ends)})
    stop = search.step_for(timeout, 100)
    is_done = stop not in (veritas.StopReason.OUT_OF_TIME, veritas.StopReason.OUT_OF_MEMORY)
    return search.get_solution(0) if search.num_solutions() else None, is_done


def peer_answer(name, kind, output):
    """Veritas's sum as a prediction or a share. For a forest it sums the shares less a half."""
    if kind in BOOSTED:
        return output if name == REGRESSION else 1 / (1 + np.exp(-output))
    return output / FORESTS[kind][0] + (0 if name == REGRESSION else 0.5)


def extremes():
    solved, theirs, equal, ours_total, peer_total = 0, 0, [], 0.0, 0.0
    for name, kind, sign in product(BOXES, KINDS, (-1, 1)):
        model, trees, box = imported(name, kind), peer_trees(name, kind, sign), box_of(name)
        ours, spent = clocked(our_extreme, model, box, sign, 3)
        (solution, is_done), peer_spent = clocked(peer_search, trees, box, 3)
        solved += ours is not None
        if is_done:
            answer = peer_answer(name, kind, sign * solution.output)
            equal += [] if ours is None else [np.isclose(ours, answer, rtol=1e-5, atol=0)]
            theirs, ours_total, peer_total = theirs + 1, ours_total + spent, peer_total + peer_spent
    yield at_least("exact extremes of 30, 3 s each", f"Veritas {theirs}", solved, 29, "{}")
    yield at_least("optima equal to Veritas's", "where both finish", sum(equal), len(equal), "{}")
    measured = f"{duration(ours_total)}; Veritas {duration(peer_total)}"
    yield at_least(
        "the extremes that Veritas finds", measured, peer_total / ours_total, 5, "{:.1f}x"
    )


def stability():
    decided, theirs, agreed, ours_total, peer_total = 0, 0, 0, 0.0, 0.0
    for name, kind, radius in product(BOXES, KINDS, (0.05, 0.2)):
        model, (cells, target) = imported(name, kind), coded(name)
        rows = cells.to_numpy()[np.random.RandomState(0).permutation(len(cells))[:20]]
        for row, answer in zip(rows, pf.predict(model, rows).tolist(), strict=True):
            reach = radius * cells.std().to_numpy()
            box = np.column_stack([row - reach, row + reach]).tolist()
            where = where_of(model, box)
            if name == REGRESSION:  # The class is the side of the median.
                middle = float(target.median())
                sign = 1 if answer <= middle else -1
                claim = pf.Within(*(None, middle)[::sign], where)
                level = sign * middle * (FORESTS[kind][0] if kind in FORESTS else 1)
            else:
                # A tie goes to the first class.
                claim, sign = pf.Always(answer, where), -1 if answer else 1
                level = sign * 1e-9
            trees = peer_trees(name, kind, sign)
            verdict, spent = clocked(pf.prove, model, claim, timeout=0.5)
            (solution, is_done), peer_spent = clocked(peer_search, trees, box, 0.5, level)
            decided, theirs = decided + (verdict.holds is not None), theirs + is_done
            agreed += is_done and verdict.holds == (solution is None)
            ours_total, peer_total = ours_total + spent, peer_total + peer_spent
    measured = (
        f"{duration(ours_total)}; Veritas {theirs} in {duration(peer_total)}, "
        f"{agreed} with the same verdict"
    )
    yield at_least("stable near a row, of 600, 0.5 s each", measured, decided, 600, "{}")


def monotone():
    verdicts, times = [], []
    for name, kind in product(BOXES, [*KINDS, CONSTRAINED]):
        model = imported(name, kind)
        where = where_of(model, [(None, None)] * len(model.schema.names))
        claim = pf.Monotone(next(iter(BOXES[name])), where=where)
        verdict, spent = clocked(pf.prove, model, claim, timeout=2)
        verdicts.append(verdict.holds)
        times.append(spent)
        assert verdict.holds is not False or kind != CONSTRAINED
    measured = f"{verdicts.count(True)} proved; the slowest took {duration(max(times))}"
    yield at_least("`Monotone`, of 18, 2 s each", measured, 18 - verdicts.count(None), 18, "{}")


def counterfactuals():
    """OCEAN is not run: the limit is half of the 0.7 s that it has taken on this job."""
    from sklearn.ensemble import RandomForestClassifier

    from pureforest.sklearn import from_sklearn

    cells, target = coded("adult")
    model = from_sklearn(RandomForestClassifier(20, max_depth=6, random_state=0).fit(cells, target))
    rows = [row for row in cells[:40].to_dict("records") if pf.predict_one(model, row) == 0][:20]
    pf.counterfactual(model, rows[0], want=1)
    times = [clocked(pf.counterfactual, model, row, want=1)[1] for row in rows]
    job = "`counterfactual`, adult, 20 trees of depth 6"
    yield Line(
        job,
        f"mean {duration(np.mean(times))}",
        f"at worst {duration(max(times))}",
        "at most 350 ms",
        max(times) <= 0.35,
    )


def on_ensembles():
    for section in (extremes, stability, monotone, counterfactuals):
        yield from section()
