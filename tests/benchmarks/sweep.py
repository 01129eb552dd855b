"""Time every container, awkward shapes and every verb, beside a peer where there is one."""

import argparse
import gc
import warnings

import pureforest as pf
from tests.benchmarks.measuring import chosen_sections
from tests.benchmarks.sweep_tables import containers, shapes, untidy
from tests.benchmarks.sweep_verbs import ensembles, untidy_verbs, verbs
from tests.benchmarks.workloads import dense

SECTIONS = {
    each.__name__: each for each in (containers, untidy, shapes, verbs, untidy_verbs, ensembles)
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.sweep", description=__doc__)
    names = chosen_sections(parser, SECTIONS)
    warnings.simplefilter("ignore")  # Of unseen categories, and the peers' own.
    cells, target = dense()
    # Until a process has done this much, its kernels run uncompiled.
    pf.classify(pf.build(pf.dataset(cells, target=target)), cells)
    for name in names:
        print(f"\n### {name.replace('_', ' ').capitalize()}\n\n{SECTIONS[name].__doc__}\n")
        for number, row in enumerate(SECTIONS[name]()):
            for line in [row] if number else [row, ["---"] * len(row)]:
                print(f"| {' | '.join(line)} |", flush=True)
        gc.unfreeze()


if __name__ == "__main__":
    main()
