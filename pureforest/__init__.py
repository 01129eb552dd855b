"""Decision trees and forests as immutable values. Each subpackage lists its own public names.

A subpackage is imported when one of its names is first used, so that a short script starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pureforest.errors import DataError as DataError
from pureforest.errors import DataWarning as DataWarning
from pureforest.errors import FormatError as FormatError
from pureforest.errors import PureforestError as PureforestError
from pureforest.errors import SettingsError as SettingsError
from pureforest.pipeline import Step as Step
from pureforest.pipeline import pipe as pipe

# In the order that they are searched: the most used first.
_PACKAGES = (
    "records", "tables", "prediction", "growing", "serialization", "recipes", "pruning",
    "evaluation", "attribution", "reading", "exporting", "importing", "verification",
)  # fmt: skip
_OWN = ["DataError", "DataWarning", "FormatError", "PureforestError", "SettingsError"]
_OWN += ["Step", "pipe"]

if TYPE_CHECKING:
    from pureforest.attribution import *
    from pureforest.evaluation import *
    from pureforest.exporting import *
    from pureforest.growing import *
    from pureforest.importing import *
    from pureforest.prediction import *
    from pureforest.pruning import *
    from pureforest.reading import *
    from pureforest.recipes import *
    from pureforest.records import *
    from pureforest.serialization import *
    from pureforest.tables import *
    from pureforest.verification import *
else:
    from pureforest.prediction import *  # A server's first row must not wait for an import.

    def __getattr__(name):
        packages = (import_module(f"{__name__}.{each}") for each in _PACKAGES)
        if name == "__all__":
            return _OWN + [public for each in packages for public in each.__all__]
        if name in _PACKAGES:
            return import_module(f"{__name__}.{name}")
        for package in () if name.startswith("_") else packages:
            if name in package.__all__:
                return globals().setdefault(name, getattr(package, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*__getattr__("__all__"), *globals()})
