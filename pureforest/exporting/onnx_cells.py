"""A feature as an ONNX input, and its cells as the numbers that questions are asked of.

A missing cell is NaN. A category is its position plus 1, and an unseen one is 0.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np
from toolz import partition_all

from pureforest.errors import SettingsError, listing
from pureforest.exporting.onnx_graph import DOUBLE, INT64, STRING, Graph, port
from pureforest.records.schema import Feature
from pureforest.records.values import Label
from pureforest.tables.raw.labels import loose_form, texts_by

if TYPE_CHECKING:
    from onnx import ValueInfoProto

# A tensor of text has no null. ONNX Runtime makes the last three of Python's and pandas' nulls.
_NULL_TEXTS = ("", "None", "nan", "<NA>")
_MISSING = -1
_PADDING = r"[\pZ\t-\r\x1c-\x1f\x85]*"
# A regular expression of many more would pass RE2's limit on size.
_TEXTS_AT_ONCE = 127


def are_doubles(labels: Sequence[Label]) -> bool:
    """Whether a float64 holds each one exactly."""
    return all(
        isinstance(each, float) or (isinstance(each, int) and abs(each) <= 2**53) for each in labels
    )


def input_for(feature: Feature) -> "ValueInfoProto":
    if not feature.name:
        raise SettingsError("An ONNX input needs a name, and a feature's is empty. Rename it.")
    if not _takes_text(feature):
        unit = "" if feature.kind == "number" or feature.is_categorical else "In microseconds. "
        return port(feature.name, DOUBLE, ["rows"], f"{unit}A missing cell is NaN.")
    about = f"A missing cell is any of {listing(_null_texts(feature))}."
    return port(feature.name, STRING, ["rows"], about)


def cells_of(graph: Graph, feature: Feature) -> str:
    if not feature.categories and not _takes_text(feature):
        return feature.name
    numbered = list(enumerate(feature.categories, 1))
    if _takes_text(feature):
        texts, _, places = graph.several(3, "Unique", feature.name)
        # Where a number and a text are spelled alike, the text comes last and wins.
        numbered.sort(key=lambda pair: isinstance(pair[1], str))
        table = {str(each): code for code, each in numbered}
        exact = graph.looked_up(texts, table | dict.fromkeys(_null_texts(feature), _MISSING))
        codes = graph("Where", graph("Equal", exact, 0), _loosely(graph, feature, texts), exact)
        codes = graph("Gather", codes, places)
        missing = graph("Equal", codes, _MISSING)
    else:
        codes = graph.looked_up(feature.name, {float(each): code for code, each in numbered})
        missing = graph("IsNaN", feature.name)
    return graph("Where", missing, np.nan, graph("Cast", codes, to=DOUBLE))


def _takes_text(feature: Feature) -> bool:
    return feature.is_categorical and not (feature.categories and are_doubles(feature.categories))


def _null_texts(feature: Feature) -> list[str]:
    if texts := [each for each in _NULL_TEXTS if each not in feature.positions]:
        return texts
    raise SettingsError(
        f"ONNX has no way to say that {feature.name!r} is missing, since {listing(_NULL_TEXTS)} "
        "are all categories of it. Make one of them a missing cell before training."
    )


def _loosely(graph: Graph, feature: Feature, texts: str) -> str:
    """The codes of texts that differ from a category in case, padding or composition of accents.

    ONNX can only test text against a pattern, so each pattern finds one bit of a category's place.
    """
    found = graph.constant(0)
    for some in partition_all(_TEXTS_AT_ONCE, texts_by(feature.categories, loose_form).values()):
        patterns, place = list(map(_pattern, some)), graph.constant(0)
        for bit in (1 << each for each in range(len(some).bit_length())):
            choices = "|".join(each for at, each in enumerate(patterns, 1) if at & bit)
            match = graph("RegexFullMatch", texts, pattern=f"(?i){_PADDING}(?:{choices}){_PADDING}")
            place = graph("Add", place, graph("Mul", graph("Cast", match, to=INT64), bit))
        codes = [0, *(feature.positions[each] + 1 for each in some)]
        found = graph("Add", found, graph("Gather", codes, place))
    return found


def _pattern(text: str) -> str:
    forms = (text.strip(), loose_form(text))
    spellings = sorted({normalize(form, each) for form in ("NFC", "NFD") for each in forms})
    return "|".join(
        "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in each)
        for each in spellings
    )
