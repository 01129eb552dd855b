"""Start-up, the first compile, memory and scaling. Most of it is measured in new processes."""

import os
import subprocess
import sys
import time
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from tests.benchmarks.measuring import OURS, at_most, duration, faster, race
from tests.benchmarks.trees import grow
from tests.benchmarks.workloads import dense, pixels
from tests.processes import ROOT

QUICKSTART = ROOT / "docs/examples/quickstart.py"
FIVE_ROWS = """
import pureforest as pf
rows = [["Green", 3, "Apple"], ["Yellow", 3, "Apple"], ["Red", 1, "Grape"], ["Red", 1, "Grape"],
        ["Yellow", 3, "Lemon"]]
pf.classify(pf.build(pf.dataset(rows)), rows)
"""
FIVE_ROWS_IN_SKLEARN = """
from sklearn.tree import DecisionTreeClassifier
DecisionTreeClassifier().fit([[0, 3], [1, 3], [2, 1], [2, 1], [1, 3]], [0, 0, 1, 1, 2])
"""
FIRST_COMPILE = """
import time, numpy as np, pureforest as pf
cells = np.random.default_rng(0).normal(size=(20_000, 5))
start = time.perf_counter()
pf.classify(pf.build(pf.dataset(cells, target=cells.sum(axis=1) > 0)), cells)
print(time.perf_counter() - start)
"""
# Linux keeps a process's peak resident size, and lets the process reset it.
PEAK_MEMORY = """
import sys, pathlib, numpy as np, pureforest as pf
def resident(field):
    return 1024 * int(pathlib.Path("/proc/self/status").read_text().split(field)[1].split()[0])
cells, target = np.load(sys.argv[1]), np.load(sys.argv[2])
pf.build(pf.dataset(cells[:2000, :20], target=target[:2000]))
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = resident("VmRSS:")
pf.build(pf.dataset(cells, target=target), max_depth=int(sys.argv[3]))
print(resident("VmHWM:") - before)
"""


def run(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment)


def with_empty_cache(code):
    with TemporaryDirectory() as folder:
        return run(code, NUMBA_CACHE_DIR=folder)


def starting():
    rival = {"scikit-learn": partial(run, FIVE_ROWS_IN_SKLEARN)}
    times = race(partial(with_empty_cache, FIVE_ROWS), rival)
    yield faster("new process, empty cache, five rows", times, 2)
    seconds = float(with_empty_cache(FIRST_COMPILE))
    yield at_most("first compile", "a tree and its predictions", seconds, 15, "{:.1f} s")
    start = time.perf_counter()
    with_empty_cache(f"import runpy; runpy.run_path({str(QUICKSTART)!r}, run_name='__main__')")
    seconds = time.perf_counter() - start
    yield at_most("the README's first run", "`learn`, with an empty cache", seconds, 20, "{:.1f} s")


def peak_bytes(cells, target, max_depth=10_000):
    with TemporaryDirectory() as folder:
        paths = f"{folder}/cells.npy", f"{folder}/target.npy"
        np.save(paths[0], cells)
        np.save(paths[1], target)
        return int(run(PEAK_MEMORY, *paths, max_depth))


def memory():
    grow(dense(1000)[0], target=dense(1000)[1])  # The new processes must find compiled code.
    for name, (cells, target) in (("dense", dense()), ("pixels", pixels())):
        peak, table = peak_bytes(cells, target), cells.nbytes + target.nbytes
        measured = f"{peak / 1e6:.0f} MB above a table of {table / 1e6:.0f} MB"
        yield at_most(f"memory while growing, {name}", measured, peak / table, 2)


def scaling():
    many = dense(2_000_000)
    few = many[0][:200_000], many[1][:200_000]
    times = race(
        partial(grow, few[0], 8, target=few[1]), {"many": partial(grow, many[0], 8, target=many[1])}
    )
    measured = f"{duration(times[OURS])}, then {duration(times['many'])}"
    yield at_most("ten times the rows: time", measured, times["many"] / times[OURS], 14, "{:.1f}x")
    less, more = peak_bytes(*few, 8), peak_bytes(*many, 8)
    measured = f"{less / 1e6:.0f} MB, then {more / 1e6:.0f} MB"
    yield at_most("ten times the rows: memory", measured, more / less, 11, "{:.1f}x")
