"""How shards are spread over folders, and how many of the folders a set can lose."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from itertools import permutations, takewhile
from pathlib import Path

from fieldwarp._files.trees import lies_within
from fieldwarp._files.urls import Place
from fieldwarp.erasure import ReedSolomon
from fieldwarp.sealed import _arguments

USUAL_SHARDS = 10, 4
_MOST_SHARDS = 256


def code_for(
    shards: str | tuple[int, int] | None, paths: Sequence[Place], spare: int
) -> ReedSolomon | None:
    """Return the code of a new set that can lose `spare` of its folders, or None for one file."""
    count = len(paths)
    if not isinstance(spare, int) or not 0 <= spare < max(count, 2):
        raise ValueError(
            f"the spare folders must number from 0 to {count - 1}, of {count} in all, not {spare!r}"
        )
    if count == 1:
        return None if shards is None else _arguments.code_of(shards)
    if spare and any(_goes_with(a.resolve(), b.resolve()) for a, b in permutations(paths, 2)):
        raise ValueError(
            "a folder is named twice or lies within another, so the set would not survive its loss"
        )
    if shards is None:
        return ReedSolomon(*_default_shards(count, spare))
    code = _arguments.code_of(shards)
    k, m = code.data_shards, code.parity_shards
    if (lost := _most_lost(k + m, count, spare)) > m:
        enough = (n for n in range(m, _MOST_SHARDS - k + 1) if _most_lost(k + n, count, spare) <= n)
        good = {(k, next(enough, 0)), _default_shards(count, spare)}
        raise ValueError(
            f"{k}+{m} shards over {count} folders would not survive the loss of {spare}, which can"
            f" take {lost} shards; use {' or '.join(f'{a}+{b}' for a, b in sorted(good) if b)},"
            " or accept that with --spare-folders 0 or spare_folders=0"
        )
    return code


def _goes_with(inner: Place, outer: Place) -> bool:
    """Return whether losing `outer` loses `inner` too. Another disk may be mounted in between."""
    if not (isinstance(inner, Path) and isinstance(outer, Path)):
        return lies_within(inner, outer)
    between = takewhile(outer.__ne__, [inner, *inner.parents])
    return inner.is_relative_to(outer) and not any(map(Path.is_mount, between))


def _most_lost(total: int, folders: int, lost: int) -> int:
    """Return how many of the shards, dealt out in turn, lie in the `lost` fullest folders."""
    return lost * (total // folders) + min(lost, total % folders)


def _default_shards(folders: int, spare: int) -> tuple[int, int]:
    k, m = USUAL_SHARDS
    if _most_lost(k + m, folders, spare) <= m:
        return k, m
    each = max((k + m) // folders, 1)
    return each * (folders - spare), each * spare


def folder_margin(copies: Iterable[tuple[int, Place]], needed: int) -> int:
    """Return how many folders can go, whichever they are, and leave `needed` different shards.

    Each of `copies` is a shard's number and a folder. If a shard has several copies, a
    result above 0 may be too low, but is never too high.
    """
    holders = defaultdict[int, set[Place]](set)
    for number, folder in copies:
        holders[number].add(folder)
    for lost in range(len(set[Place]().union(*holders.values())) + 1):
        # A shard goes with the last of its folders, so each of them answers for a share of it.
        shares = defaultdict[Place, Fraction](Fraction)
        for folders in holders.values():
            for folder in folders if len(folders) <= lost else ():
                shares[folder] += Fraction(1, len(folders))
        if len(holders) - int(sum(sorted(shares.values(), reverse=True)[:lost])) < needed:
            break
    return lost - 1


def spread(
    copies: Sequence[tuple[int, Place]], code: ReedSolomon, folders: Collection[Place]
) -> dict[int, Place]:
    """Return the folder for each shard that is missing, or that must move for the best margin.

    Shards move only among `folders`, and one with several copies stays.
    """
    counts = Counter(number for number, _ in copies)
    fixed = [(n, folder) for n, folder in copies if counts[n] > 1 or folder not in folders]
    before = dict(copy for copy in copies if copy not in fixed)
    chosen, load = dict(before), Counter(dict.fromkeys(folders, 0))
    load.update(chosen.values())

    def put(number: int) -> None:
        chosen[number] = min(load, key=load.__getitem__)
        load[chosen[number]] += 1

    def margin() -> int:
        return folder_margin([*fixed, *chosen.items()], code.data_shards)

    for number in sorted({*range(code.total_shards)} - counts.keys()):
        put(number)
    best, best_margin = dict(chosen), margin()
    while load[fullest := max(load, key=load.__getitem__)] > min(load.values()) + 1:
        load[fullest] -= 1
        put(max(number for number, folder in chosen.items() if folder == fullest))
        if margin() > best_margin:
            best, best_margin = dict(chosen), margin()
    return {number: folder for number, folder in best.items() if before.get(number) != folder}
