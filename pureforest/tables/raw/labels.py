"""Find a value among known labels, though the reader of a file may have typed it anew."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from unicodedata import normalize

from attrs import frozen
from toolz import groupby

from pureforest.records.values import Label, spelled
from pureforest.tables.raw.canonical import TimeValue, as_label, read_number

BOOLEANS = {"true": True, "false": False}
# Not signs or inner points: "A-" is not "A", and "1.5" is not "15".
_PUNCTUATION = re.compile(r"[\s_'\"]+|(?<=[^\W\d])-(?=[^\W\d])")


def loose_form(text: str) -> str:
    """A text without its case, its padding and the way in which its accents are composed."""
    return normalize("NFKC", text).strip().casefold()


def bare_form(text: str) -> str:
    """A loose form without spaces, quotes, the hyphens between words or a final stop."""
    loose = loose_form(text)
    return _PUNCTUATION.sub("", loose).rstrip(".,;:!") or loose


@frozen(eq=False)
class LabelIndex:
    """A lookup of labels in which a number or a boolean matches the text that spells it.

    Text matches the one label that has its `loose_form`, and no other text: "02" and "2" may
    well be different codes.

    >>> known = LabelIndex(("2", "Very Low"), {"2": 0, "Very Low": 1})
    >>> known.find(2.0), known.find("very low "), known.find("very_low")
    (0, 1, None)
    >>> known.resembling("very_low")
    'Very Low'
    """

    labels: tuple[Label, ...]
    positions: Mapping[Label, int]

    def find(self, cell: Label | TimeValue) -> int | None:
        """The position of the label that a cell stands for, if there is one."""
        label = as_label(cell)
        if label in self.positions:
            return self.positions[label]
        if isinstance(label, str):
            other = self._by_loose_form.get(loose_form(label), _reading(label))
        elif (other := spelled(label)) not in self.positions:
            other = self._by_reading.get(label)
        return None if other is None else self.positions.get(other)

    @property
    def are_booleans(self) -> bool:
        return bool(self.labels) and all(type(each) is bool for each in self.labels)

    def resembling(self, label: Label) -> str | None:
        """A known label that differs from this one only in case, spacing or punctuation."""
        return self._by_bare_form.get(bare_form(str(label)))

    @cached_property
    def _by_reading(self) -> dict[Label, str]:
        return texts_by(self.labels, _reading)

    @cached_property
    def _by_loose_form(self) -> dict[Label, str]:
        return texts_by(self.labels, loose_form)

    @cached_property
    def _by_bare_form(self) -> dict[Label, str]:
        return texts_by(self.labels, bare_form, first_of_many=True)


# Single rows come one call at a time, and a feature may have 50,000 categories.
@lru_cache(maxsize=80)
def texts_by(
    labels: tuple[Label, ...], key: Callable[[str], Label | None], first_of_many: bool = False
) -> dict[Label, str]:
    """The text labels by their keys. Of those that share a key, none, or else the first."""
    groups = groupby(key, (label for label in labels if isinstance(label, str)))
    return {value: texts[0] for value, texts in groups.items() if first_of_many or len(texts) == 1}


def _reading(text: str) -> Label | None:
    return BOOLEANS.get(text.lower()) if text[:1] in "tTfF" else read_number(text)
