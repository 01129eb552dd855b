"""Learn a tree from a CSV file, print it, and measure it on held-out rows.

Without a file it uses penguins.csv, by Kristen Gorman, Palmer Station LTER.
"""

import argparse
import fileinput
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import pureforest as pf


def read_table(path, skip):
    """The file's columns, by name."""
    opening = {"openhook": fileinput.hook_compressed, "encoding": "utf-8-sig"}
    with fileinput.FileInput(path, **opening) as lines, TemporaryDirectory() as folder:
        # DuckDB needs one kind of line end, and nothing on a blank line.
        copy = Path(folder, "table.csv")
        copy.write_text("".join(line if line.strip() else "\n" for line in lines), "utf-8")
        if not copy.stat().st_size:
            raise ValueError(f"{path} has no rows.")
        # All but small whole numbers stay text, so that no date, code or amount is guessed at:
        # `dataset` reads those that are clear, and refuses the rest.
        typing = {"auto_type_candidates": ["SMALLINT", "VARCHAR"], "sample_size": -1}
        file = duckdb.read_csv(str(copy), header=True, skiprows=skip, comment="", **typing)
        rows = [
            [(x.strip() or None) if isinstance(x, str) else x for x in row]
            for row in file.fetchall()
        ]
    rows = [row for row in rows if set(row) != {None}]
    table = {name: [row[at] for row in rows] for at, name in enumerate(file.columns)}
    # DuckDB numbers the columns that have no name, such as the one after a trailing separator.
    unnamed = {
        name for at, name in enumerate(file.columns) if at and re.fullmatch(f"column0*{at}", name)
    }
    table = {
        name: cells for name, cells in table.items() if name not in unnamed or set(cells) - {None}
    }
    if rows and (len(table) == 1 or unnamed & table.keys()):
        raise ValueError(
            f"The columns were read as {list(table)}. Pass --skip if a title stands above their "
            "names, and see that each column has a name and each row as many cells."
        )
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", default=Path(__file__).with_name("penguins.csv"))
    parser.add_argument("target", nargs="?", help="the column to predict (default: the last)")
    parser.add_argument("--skip", type=int, metavar="LINES", help="lines above the columns' names")
    parser.add_argument("--task", choices=["classification", "regression"])
    for option in ("numeric", "categorical", "ignore"):
        parser.add_argument(f"--{option}", nargs="+", metavar="COLUMN", help=f"dataset's {option}=")
    options = vars(parser.parse_args())
    path, skip = str(options.pop("csv")), options.pop("skip")
    sys.stdout.reconfigure(encoding="utf-8")

    try:
        table = read_table(path, skip)
        names = {name.casefold(): name for name in table}
        if target := options["target"]:
            options["target"] = names.get(target.casefold(), target)
        data = pf.dataset(table, **options)
        print(f"Predicting {data.schema.target!r} from {len(data):,} rows.", flush=True)
        train, test = pf.holdout(data, test_size=0.2, seed=0)
        tree = pf.learn(train)
    except UnicodeDecodeError as error:
        sys.exit(f"{path} is not in UTF-8, so save it as that: {error}")
    except (OSError, ValueError, duckdb.Error, pf.PureforestError) as error:
        sys.exit(f"{error}\n\n{parser.format_usage()}")

    print(pf.to_text(tree))
    report = pf.evaluate(tree, test)
    if data.schema.task == "classification":
        print(f"\nAccuracy on {len(test):,} held-out rows: {report.accuracy:.1%}")
    else:
        print(f"\nRMSE on {len(test):,} held-out rows: {report.rmse:.4g}")
    print(f"Reloaded from JSON, the tree is equal: {pf.from_json(pf.to_json(tree)) == tree}")


if __name__ == "__main__":
    main()
