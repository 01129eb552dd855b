import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import pureforest as pf
from pureforest.recipes.lessons import Fold, lesson_from
from pureforest.recipes.teachers import _discriminant, taught_estimates
from pureforest.recipes.teaching import as_points, made_up_rows
from pureforest.records.settings import Settings


def test_the_discriminant_is_scikit_learns_on_the_rows_that_have_weight():
    random = np.random.default_rng(0)
    cells = random.normal(size=(4000, 3))
    target = (cells @ random.normal(size=(3, 4)) + random.gumbel(size=(4000, 4))).argmax(axis=1)
    data, weights = pf.dataset(cells, target=target), random.integers(3, size=4000) * (target > 0)
    points = as_points(data, data.columns, 63)
    peer = LinearDiscriminantAnalysis().fit(points.repeat(weights, 0), target.repeat(weights))
    shares = _discriminant(data, weights.astype(float), points)
    assert shares[:, 1:] == pytest.approx(peer.predict_proba(points), abs=0.01)
    assert not shares[:, 0].any()


@pytest.mark.parametrize(
    "rule",
    [
        lambda x: x.sum(axis=1) > 4,
        lambda x: (abs(x[:, 0] - 0.5) < 0.3) & (abs(x[:, 1] - 0.5) < 0.4),
    ],
    ids=["a slant, which the forest misses", "a box, which the discriminant misses"],
)
def test_the_teacher_follows_whichever_of_its_models_is_right(rule):
    cells = np.random.default_rng(0).random((300, 8))
    lesson, _ = lesson_from(pf.dataset(cells, target=rule(cells)), Settings("gini"))
    folds = [Fold(1.0 - held, 1.0 * held) for held in np.arange(300) % 5 == np.c_[:5]]
    rows = made_up_rows(lesson.data, 0)
    shares = taught_estimates(lesson, Settings("gini"), rows, folds, 0, 1).mean(axis=0)
    actual = rule(np.array([rows.columns.values(each) for each in range(8)]).T)
    assert np.mean(shares.argmax(axis=1) == actual) > 0.94
