"""The tables that are timed."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

# Where Debian's dataset-fashion-mnist puts its files.
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


@cache
def dense(rows=200_000):
    return make_classification(rows, 20, n_informative=10, flip_y=0.03, random_state=0)


@cache
def pixels(rows=30_000):
    def read(name, offset):
        packed = (FASHION_MNIST / f"train-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=offset)

    images = read("images-idx3", 16).reshape(-1, 784)
    return images[:rows].copy(), read("labels-idx1", 8)[:rows].astype(np.int64)


def ordinal_codes(table):
    """A dataframe's features as scikit-learn likes them best: one float32 array."""
    columns = [
        column if pd.api.types.is_numeric_dtype(column) else pd.factorize(column, sort=True)[0]
        for _, column in table.iloc[:, :-1].items()
    ]
    return np.asfortranarray(np.column_stack(columns), np.float32)


def normal_columns(rows):
    """Eight columns, and four targets by name: a strong and a weak signal, and their signs."""
    random = np.random.default_rng(0)
    cells, noise = random.normal(size=(rows, 8)), random.normal(size=rows)
    x0, x1 = cells[:, 0], cells[:, 1]
    numbers = {"`x0 + sin(2 x1) + noise`": x0 + np.sin(2 * x1), "`x0 * x1 + noise`": x0 * x1}
    numbers = {name: signal + noise for name, signal in numbers.items()}
    return cells, numbers | {f"the sign of {name}": each > 0 for name, each in numbers.items()}
