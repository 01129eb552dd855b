"""Sort keys by their ranks, keeping equal ranks in order: a radix sort, lowest digit first."""

from pureforest.kernels.growth.structures import RANK_SHIFT
from pureforest.runtime.arrays import Ints, at, wide
from pureforest.runtime.compiling import inlined, inner

WIDEST_DIGIT = 11
_TINY = 40


@inner
def sort_keys(keys: Ints, spare: Ints, counters: Ints, least: int, most: int) -> None:
    """Sort `keys`, whose ranks run from `least` to `most`."""
    size = len(keys)
    if size <= _TINY:
        # Counting the smaller keys does more comparing than insertion, but never guesses wrong.
        for i in range(size):
            key, place = keys[i], 0
            for j in range(size):
                place += wide(keys[j] < key)
            spare[at(place)] = key
        copy_keys(spare, keys)
        return
    bits = bit_length(most - least)
    passes = -(-bits // min(bit_length(size) + 1, WIDEST_DIGIT))
    source, target = keys, spare[:size]
    for done in range(passes):
        digit = -(-bits // passes)
        distribute(source, target, counters[: 1 << digit], least, done * digit, (1 << digit) - 1)
        source, target = target, source
    if passes & 1:
        copy_keys(spare, keys)


@inlined
def distribute(source: Ints, target: Ints, ends: Ints, least: int, shift: int, mask: int) -> None:
    """One pass of a counting sort on a digit of the rank. `ends` is left with each run's end."""
    base, shift = least << RANK_SHIFT, shift + RANK_SHIFT
    for digit in range(len(ends)):
        ends[digit] = 0
    # Keys are read two early, so that no load waits to learn the address of the store before it.
    last = len(source) - 1
    key, following = source[0], source[at(min(1, last))]
    for i in range(len(source)):
        later = source[at(min(i + 2, last))]
        ends[at((key - base) >> shift & mask)] += 1
        key, following = following, later
    before = 0
    for digit in range(len(ends)):
        ends[digit], before = before, before + ends[digit]
    key, following = source[0], source[at(min(1, last))]
    for i in range(len(source)):
        run, later = at((key - base) >> shift & mask), source[at(min(i + 2, last))]
        place = ends[run]
        ends[run], target[at(place)] = place + 1, key
        key, following = following, later


@inlined
def copy_keys(source: Ints, target: Ints) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits
