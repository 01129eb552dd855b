"""Time rivals in turn, and state results against their targets."""

import gc
import time
from typing import NamedTuple

OURS = "pureforest"


class Line(NamedTuple):
    job: str
    measured: str
    result: str
    target: str
    holds: bool

    def __str__(self):
        return f"| {' | '.join(self[:-1])} | {'yes' if self.holds else '**no**'} |"


def chosen_sections(parser, sections):
    """The names on the command line, or else all."""
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    names = parser.parse_args().sections or list(sections)
    if unknown := set(names) - sections.keys():
        parser.error(f"unknown sections: {', '.join(unknown)}")
    return names


def race(ours, peers, rounds=5, patience=8.0):
    """The best time of each call. They alternate; a slow one sits out once it has used `patience`.

    Ours is called once beforehand, to be warm. Quick calls are timed several at a go.
    """
    ours()
    calls = {OURS: ours, **peers}
    best, spent = dict.fromkeys(calls, float("inf")), dict.fromkeys(calls, 0.0)
    for _ in range(rounds):
        for name, call in calls.items():
            if spent[name] < patience:
                repeats = max(1, int(0.02 / best[name]))
                gc.collect()
                time.sleep(0.05)  # A peer's threads may spin for a while after their work.
                start = time.perf_counter()
                for _ in range(repeats):
                    call()
                elapsed = time.perf_counter() - start
                best[name], spent[name] = min(best[name], elapsed / repeats), spent[name] + elapsed
    return best


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def faster(job, times, factor, *among):
    """A line that holds if ours is `factor` times as fast as the fastest of some peers, or all."""
    peer = min(among or times.keys() - {OURS}, key=times.get)
    ratio = times[peer] / times[OURS]
    measured = f"{duration(times[OURS])}; {peer} {duration(times[peer])}"
    return Line(job, measured, f"{ratio:,.1f}x", f"{factor}x", ratio >= factor)


def at_most(job, measured, value, limit, form="{:.2f}x"):
    return Line(job, measured, form.format(value), f"at most {form.format(limit)}", value <= limit)


def at_least(job, measured, value, limit, form="{:.4f}"):
    return Line(job, measured, form.format(value), f"at least {form.format(limit)}", value >= limit)
