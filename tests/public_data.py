"""The public tables and reference results, found through PUREFOREST_DATA."""

import json
import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest


def data_path(name):
    if not os.environ.get("PUREFOREST_DATA"):
        pytest.skip("PUREFOREST_DATA is not set")
    return Path(os.environ["PUREFOREST_DATA"], name)


@cache
def read_table(name):
    """A table such as "tables/car" or "examples/iris". It is shared: do not change it."""
    (path,) = data_path(name).parent.glob(f"{Path(name).name}.csv*")
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def read_reference(name):
    return json.loads(data_path(f"reference/{name}.json").read_text())
