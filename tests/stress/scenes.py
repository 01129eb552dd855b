"""What the stress tests run in processes of their own: `python -m tests.stress.scenes NAME`."""

import atexit
import hashlib
import importlib
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pureforest as pf
from pureforest import kernels
from pureforest.kernels import routing
from pureforest.runtime import compiling
from pureforest.runtime.caching import digest

PATIENCE = 200


def table(n_rows, seed=0):
    """Numbers with gaps, categories, and noisy labels."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, n_rows))
    color = random.choice(["red", "green", "blue", "grey"], n_rows)
    score = x + z * (color == "red") + random.normal(size=n_rows)
    gappy = np.where(random.random(n_rows) < 0.1, np.nan, z)
    return {"x": x, "z": gappy, "color": color, "y": np.where(score > 0, "yes", "no")}


def stump():
    """A tree that says whether x is above 0, made without the growing kernel, slow to compile."""
    low, high, both = (pf.Counts([False, True], counts) for counts in ([1, 0], [0, 1], [1, 1]))
    split = pf.Split(pf.Question("x", pf.AtMost(0.0)), 0.5)
    root = pf.Branch(split, (pf.Leaf(low, 0.0), pf.Leaf(high, 0.0)), both, 0.5)
    return pf.Tree.from_root(pf.Schema([pf.Feature("x")], "y", [False, True]), root)


def route(dtype="float64"):
    """Classify with the compiled kernel; print the share right, and where the code came from."""
    rows = np.linspace(-1, 1, 20_000, dtype=dtype)[:, None]
    right = np.mean(pf.classify(stump(), rows) == (rows[:, 0] > 0))
    print(right, "loaded" if routing.route.sized(np.inf).stats.cache_hits else "compiled")


def route_in_step(dtype, meeting, parties):
    """Route, but hold back the first file written to the cache until every party has one."""

    def meet(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith((".nbi", ".nbc")):
            open(os.path.join(meeting, str(os.getpid())), "w").close()
            while len(os.listdir(meeting)) < int(parties):
                threading.Event().wait(0.01)

    sys.addaudithook(meet)
    route(dtype)


def route_on_a_full_disk():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    route()


def route_after_appending(path, text):
    """A source file changes after this process has imported it."""
    with open(path, "a") as file:
        file.write(text)
    route()


def route_with_another_numba(lacking):
    """As if a private part of numba's cache had been renamed."""
    from numba.core import caching, dispatcher

    if lacking == "_cache":
        dispatcher.Dispatcher.enable_caching = lambda self: None
    else:
        made = caching.Cache.__init__

        def without(self, function):
            made(self, function)
            delattr(self, lacking)

        caching.Cache.__init__ = without
    route()


def work_late(when, path, threads="allowed"):
    """Compile, predict, grow and save for the first time once the main thread has ended."""

    def refuse(_thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    def work():
        threading.main_thread().join() if when == "thread" else None
        if threads == "refused":  # As from Python 3.12.
            threading.Thread.start = refuse
        forest = pf.build_forest(table(40), trees=3, threads=2)
        pf.save(forest, path)
        print(pf.load(path) == pf.build_forest(table(40), trees=3, threads=1))
        rows = np.linspace(-1, 1, 2_000_000)[:, None]
        print(np.mean(pf.classify(stump(), rows, threads=2) == (rows[:, 0] > 0)))

    atexit.register(work) if when == "atexit" else threading.Thread(target=work).start()


def kernel_digests():
    """Print the cache key of every kernel."""
    for module in pkgutil.walk_packages(kernels.__path__, "pureforest.kernels."):
        for each in vars(importlib.import_module(module.name)).values():
            if isinstance(each, compiling.Kernel) and each.source.__module__ == module.name:
                print(f"{each.source.__name__}:{digest(each.source, compiling._callees)}")


def _when_compiling(action):
    """Do this once, from inside the compiler."""
    from numba.core import event

    actions = [action]

    class Listener(event.Listener):
        def on_start(self, _):
            if actions:
                actions.pop()()

        def on_end(self, _):
            pass

    event.register("numba:compile", Listener())


def _in_a_fork(function):
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0


def fork_while_compiling():
    begun = threading.Event()
    _when_compiling(begun.set)
    with ThreadPoolExecutor() as pool:
        compiling = pool.submit(route)
        assert begun.wait(PATIENCE)
        _in_a_fork(lambda: route("float32"))
        compiling.result()


def interrupt_while_compiling():
    heard = threading.Event()

    def press_and_hold():
        os.kill(os.getpid(), signal.SIGINT)
        heard.wait(PATIENCE)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    _when_compiling(press_and_hold)
    try:
        route()
    except KeyboardInterrupt:
        print("interrupted")
        heard.set()
    route()


def fork_after_and_during_use():
    data = pf.dataset(table(30_000))

    def work():
        forest = pf.build_forest(data, trees=2, threads=2)
        return pf.build(data, threads=2), pf.classify(forest, data, threads=2).tolist()

    def check():
        assert work() == expected

    def keep_checking():
        while not done.is_set():
            check()

    expected, done = work(), threading.Event()
    _in_a_fork(check)
    with ThreadPoolExecutor() as pool:
        busy = pool.submit(keep_checking)
        try:
            for _ in range(4):
                _in_a_fork(check)
        finally:
            done.set()
        busy.result()
    print("same")


def fingerprints(least_rows=1):
    """Print a hash of the JSON of each kind of model, grown by compiled code where there is any."""
    compiling.worth_compiling(np.inf)
    labelled, measured = pf.dataset(table(80)), pf.dataset(table(80), target="x")
    learn = pf.learn(max_depth=2, min_samples_leaf=int(least_rows))
    learners = [pf.build(), pf.build_pruned(k=3), learn, pf.build_forest(trees=3)]
    models = [learner(data) for data in (labelled, measured) for learner in learners]
    for model in [*models, pf.id3(labelled), pf.c45(labelled)]:
        print(hashlib.sha256(pf.to_json(model).encode()).hexdigest())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
