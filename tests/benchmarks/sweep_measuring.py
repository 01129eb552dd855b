"""The cells of the sweep's tables: a time beside a peer's, and peak memory."""

import ctypes
import gc
from pathlib import Path

from tests.benchmarks.measuring import OURS, duration, race

PEER = "peer"


def times_of(ours, theirs=None, rounds=3):
    gc.freeze()  # Or the collection before each round would go through all the inputs.
    return race(ours, {PEER: theirs} if theirs else {}, rounds, patience=1)


def against(times):
    """Our time, after how many times faster it is than the peer's. A loss is in bold."""
    if PEER not in times:
        return duration(times[OURS])
    ratio = times[PEER] / times[OURS]
    cell = f"{ratio:,.1f}x ({duration(times[OURS])})"
    return cell if ratio >= 1 else f"**{cell}**"


def _resident(field):
    return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])


def peak_megabytes(call):
    """The rise in the peak resident size, once freed memory has gone back to Linux."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS:")
    call()
    return (_resident("VmHWM:") - before) / 1e6


def at_three_sizes(calls_at, sizes, unit):
    """A table's rows: a small size, a large one, and the growth to that from a tenth of it."""
    small, tenth, large = map(calls_at, sizes)
    few, some, many = (f"{each:,}" for each in sizes)
    yield "Verb", f"{few} {unit}", f"{many} {unit}", f"Time, against {some}", "Peak MB at both"
    for name in small:
        less, more = times_of(tenth[name][0], rounds=2), times_of(*large[name])
        peaks = (f"{peak_megabytes(each[name][0]):.1f}" for each in (tenth, large))
        verb, *detail = name.partition(",")
        yield (
            f"`{verb}`{''.join(detail)}",
            against(times_of(*small[name])),
            against(more),
            f"{more[OURS] / less[OURS]:.1f}x",
            ", then ".join(peaks),
        )
