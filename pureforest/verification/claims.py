"""What one can claim of a model.

A claim's `where` maps features to conditions: a `Between`, a category, a set of categories, or
`None` for a missing cell. A feature that it does not name may hold anything at all.
"""

from math import inf
from numbers import Real

from attrs import field, frozen

from pureforest.errors import SettingsError, real_number
from pureforest.records.models import Model, trees_of
from pureforest.records.values import Label, plain, spelled
from pureforest.verification.where import Where, frozen_where


def answer_name(label: Label | None) -> str:
    return "the prediction" if label is None else f"the share of {label!r}"


@frozen
class Always:
    """Every row in `where` is classified as `label`."""

    label: Label = field(converter=plain)
    where: Where | None = field(default=None, converter=frozen_where, hash=False)

    def __str__(self) -> str:
        return f"the class is always {self.label!r}"


@frozen
class Never:
    """No row in `where` is classified as `label`."""

    label: Label = field(converter=plain)
    where: Where | None = field(default=None, converter=frozen_where, hash=False)

    def __str__(self) -> str:
        return f"the class is never {self.label!r}"


@frozen
class Within:
    """The answer is from `low` to `high`, both included, for every row in `where`.

    The answer is a regression model's prediction, or the share of the class `label`, by default the
    class of interest. `None` is no bound.
    """

    low: float | None = field(converter=plain)
    high: float | None = field(converter=plain)
    where: Where | None = field(default=None, converter=frozen_where, hash=False)
    label: Label | None = field(default=None, converter=plain, kw_only=True)

    def __attrs_post_init__(self) -> None:
        given = (each for each in (self.low, self.high) if each is not None)
        numbers = all(isinstance(each, Real) and not isinstance(each, bool) for each in given)
        if not (numbers and self.ends[0] <= self.ends[1]):
            raise SettingsError(
                "Within needs two numbers, the lower one first, or None for no bound; "
                f"got {self.low!r} and {self.high!r}."
            )
        ends = (each for each in self.ends if abs(each) < inf)
        if self.label is not None and not all(0 <= each <= 1 for each in ends):
            raise SettingsError(f"A share is from 0 to 1; got {self.low!r} and {self.high!r}.")

    @property
    def ends(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    def __str__(self) -> str:
        return "{} is from {} to {}".format(answer_name(self.label), *map(spelled, self.ends))


@frozen
class Monotone:
    """Raising `feature`, with all else the same, never lowers the answer (-1: never raises it).

    The answer is a regression model's prediction, or the share of the class `label`, by default the
    one that `dataset` took as `positive`. Missing and unseen values of `feature` have no place in
    its order, so they are left out.
    """

    feature: str
    direction: int = field(default=1, converter=plain)
    label: Label | None = field(default=None, converter=plain)
    where: Where | None = field(default=None, converter=frozen_where, hash=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if isinstance(self.direction, bool) or self.direction not in (1, -1):
            raise SettingsError(f"direction must be 1 or -1; got {self.direction!r}.")

    def __str__(self) -> str:
        wrong_way = "falls" if self.direction > 0 else "rises"
        return f"{answer_name(self.label)} never {wrong_way} as {self.feature} rises"


@frozen
class Ignores:
    """Changing `feature` alone, to anything or to missing, never changes the prediction.

    Nor does it change the class shares, unless `shares=False`. The claim holds of a column that
    was left out in training.
    """

    feature: str
    where: Where | None = field(default=None, converter=frozen_where, hash=False, kw_only=True)
    shares: bool = field(default=True, converter=plain, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.shares, bool):
            raise SettingsError(f"shares must be True or False; got {self.shares!r}.")

    def __str__(self) -> str:
        answer = "prediction" if self.shares else "prediction, shares aside,"
        return f"the {answer} does not depend on {self.feature}"


def _tolerance(within: float | None) -> float | None:
    return None if within is None else real_number("within", within)


@frozen
class Equivalent:
    """The model `other` makes the same prediction for every row in `where` that both can read.

    With `within`, it is instead the class shares, or the numbers, that differ by at most that much.
    """

    other: Model
    within: float | None = field(default=None, converter=_tolerance, kw_only=True)
    where: Where | None = field(default=None, converter=frozen_where, hash=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        trees_of(self.other, "Equivalent")

    def __str__(self) -> str:
        if self.within is None:
            return "both models predict the same"
        answers = "class shares" if self.other.schema.classes else "predictions"
        return f"both models' {answers} differ by at most {spelled(self.within)}"


Claim = Always | Never | Within | Monotone | Ignores | Equivalent
