"""Learn a tree from a CSV file, print it, measure it on held-out rows, and save and reload it.

Without a file it uses penguins.csv, by Kristen Gorman, Palmer Station LTER.
"""

import argparse
import sys
import tempfile
import warnings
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
    add("--separator", default=",", help="between cells, such as ';' or '\\t' (default: ',')")
    add("--decimal", default=".", help="the decimal mark (default: '.')")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip", default=0, type=int, metavar="LINES", help="lines above the names")
    return parser.parse_args()


def read_table(options: argparse.Namespace) -> pd.DataFrame:
    # Where rows are longer than the line of names, pandas only warns, and drops their ends.
    warnings.simplefilter("error", pd.errors.ParserWarning)
    try:
        table = pd.read_csv(
            options.csv,
            sep=options.separator.replace("\\t", "\t"),
            decimal=options.decimal,
            encoding=options.encoding,
            skiprows=options.skip,
            skipinitialspace=True,
            index_col=False,
            low_memory=False,
            # pandas would also take "None", which is a category in many tables.
            keep_default_na=False,
            na_values=["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"],
        )
        table = table.dropna(how="all")
        table = table.loc[:, table.notna().any() | ~table.columns.str.startswith("Unnamed: ")]
        if len(table.columns) < 2:
            raise ValueError("it has fewer than two columns")
    except OSError as error:
        sys.exit(f"Cannot read {options.csv}: {error.strerror or error}.")
    except (ValueError, LookupError, pd.errors.ParserWarning) as error:
        sys.exit(
            f"Cannot read {options.csv}: {str(error).strip().rstrip('.')}.\n"
            "See --help for --separator, --decimal, --encoding and --skip."
        )
    return table.rename(columns=str.strip)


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
    """The library's message, and how to spell here the keywords that it names."""
    examples = {
        "task=": "--task TASK",
        "numeric=": "--numeric COLUMN",
        "categorical=": "--categorical COLUMN",
        "ignore=": "--ignore COLUMN",
    }
    flags = [flag for keyword, flag in examples.items() if keyword in str(message)]
    return f"{message}\nFor this script: {' or '.join(flags)}." if flags else str(message)


def main() -> None:
    options = parse_arguments()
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
