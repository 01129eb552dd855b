"""Print each target with its measured figure, and whether it holds."""

import argparse
import os
import sys

from tests.benchmarks import (
    accuracy,
    attribution,
    bulk,
    footprint,
    forests,
    learning,
    models,
    proofs,
    serving,
    trees,
)
from tests.benchmarks.measuring import chosen_sections

SECTIONS = {
    "trees": trees.growing,
    "large": trees.large_tables,
    "pruned": trees.cross_validated,
    "classify": models.classifying,
    "bulk": bulk.ensembles,
    "serving": serving.single_rows,
    "contributions": attribution.contributions,
    "json": models.json_files,
    "proofs": models.proofs,
    "ensembles": proofs.on_ensembles,
    "forests": forests.growing_and_classifying,
    "start": footprint.starting,
    "memory": footprint.memory,
    "scaling": footprint.scaling,
    "accuracy": accuracy.learners,
    "noise": accuracy.noise_columns,
    "learn": learning.learned_trees,
    "other": learning.other_tables,
    "learning": learning.learning_speed,
    "search": learning.searched_trees,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    names = chosen_sections(parser, SECTIONS)
    if not os.environ.get("PUREFOREST_DATA"):
        parser.error("set PUREFOREST_DATA to the folder of public tables")
    missed = 0
    print("| Job | Measured | Result | Target | Holds |\n| --- | --- | --- | --- | --- |")
    for name in names:
        for line in SECTIONS[name]():
            print(line, flush=True)
            missed += not line.holds
    print(f"\n{missed} missed")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
