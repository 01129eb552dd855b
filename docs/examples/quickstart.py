"""Learn a tree from a CSV file, print it, measure it on held-out rows, and save and reload it.

Without a file it uses penguins.csv, by Kristen Gorman, Palmer Station LTER.
"""

import argparse
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

import pureforest as pf

PENGUINS = Path(__file__).with_name("penguins.csv")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("csv", nargs="?", default=PENGUINS, type=Path, help="a table whose first row has the names")
    add("target", nargs="?", help="the column to predict (default: the last)")
    add("--task", choices=["classification", "regression"], help="if the target could be either")
    columns = {"action": "extend", "nargs": "+", "metavar": "COLUMN"}
    add("--numeric", **columns, help="read as numbers; other cells become missing")
    add("--categorical", **columns, help="read as categories")
    add("--ignore", **columns, help="leave out")
    add("--drop-unlabelled", action="store_true", help="leave out rows with no target")
    add("--decimal", default=".", help="the decimal mark (default: '.')")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip", default=0, type=int, metavar="LINES", help="lines above the names")
    return parser.parse_args()


def read_table(options: argparse.Namespace) -> pd.DataFrame:
    # Where rows are longer than the line of names, pandas only warns, and drops their ends.
    warnings.simplefilter("error", pd.errors.ParserWarning)
    read = partial(pd.read_csv, options.csv, encoding=options.encoding, skiprows=options.skip)
    try:
        separator = max(",;\t|", key=lambda mark: len(read(sep=mark, nrows=0).columns))
        table = read(
            sep=separator,
            decimal=options.decimal,
            low_memory=False,
            skipinitialspace=True,
            index_col=False,
            # pandas would also take "None", which is a category in many tables.
            keep_default_na=False,
            na_values=["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"],
        )
        table = table.dropna(how="all")
        table = table.loc[:, table.notna().any() | ~table.columns.str.startswith("Unnamed: ")]
        if sum(~table.columns.str.startswith("Unnamed: ")) < 2:
            raise ValueError("its first line names fewer than two columns")
    except OSError as error:
        sys.exit(f"Cannot read {options.csv}: {error.strerror or error}.")
    except (ValueError, LookupError, pd.errors.ParserWarning) as error:
        sys.exit(
            f"Cannot read {options.csv}: {str(error).strip().rstrip('.')}.\n"
            "See --help for --decimal, --encoding and --skip."
        )
    table = table.rename(columns=str.strip)
    target = options.target or table.columns[-1]
    return table.dropna(subset=[target]) if options.drop_unlabelled and target in table else table


def show(data: pf.Dataset) -> None:
    train, test = pf.holdout(data, test_size=0.2, seed=0)
    print("Learning. The first run after installing also compiles the engine.", file=sys.stderr)
    tree = pf.learn(train)
    print(pf.to_text(tree))

    report = pf.evaluate(tree, test)
    if data.schema.task == "classification":
        print(f"\nAccuracy on {len(test):,} held-out rows: {report.accuracy:.1%}")
    else:
        print(f"\nRMSE on {len(test):,} held-out rows: {report.rmse:.4g}")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tree.json")
        pf.save(tree, path)
        same = pf.load(path) == tree
        print(f"Saved as {path.stat().st_size:,} bytes of JSON. Reloaded tree is equal: {same}")


def with_flags(message: object) -> str:
    """The library's message, and the flags for the ways out that it names."""
    examples = {
        "task=": "--task TASK",
        "numeric=": "--numeric COLUMN",
        "categorical=": "--categorical COLUMN",
        "ignore=": "--ignore COLUMN",
        "needs a label": "--drop-unlabelled",
    }
    flags = [flag for words, flag in examples.items() if words in str(message)]
    return f"{message}\nFor this script: {' or '.join(flags)}." if flags else str(message)


def main() -> None:
    options = parse_arguments()
    sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {with_flags(message)}\n"
    try:
        data = pf.dataset(
            read_table(options),
            target=options.target,
            task=options.task,
            numeric=options.numeric,
            categorical=options.categorical,
            ignore=options.ignore,
        )
        show(data)
    except pf.PureforestError as error:
        sys.exit(with_flags(error))


if __name__ == "__main__":
    main()
