"""What a tracer gets for the methods of a code, and the operators, which take its three fields."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from fieldwarp._calls.operators import Operator
from fieldwarp._calls.results import Outline, outline_in_bytes
from fieldwarp._untraced import Untraceable, constant
from fieldwarp.erasure._code import ReedSolomon


def _encode(
    k: int,
    m: int,
    matrix: str,
    shards: list[Any],
    is_listed: bool,
    out: Any = None,
    device: str | None = None,
) -> Any:
    return ReedSolomon(k, m, matrix=matrix).encode(
        shards if is_listed else shards[0], out=out, device=device
    )


def _rebuild(
    k: int,
    m: int,
    matrix: str,
    shards: list[Any],
    numbers: Sequence[int],
    wanted: Sequence[int],
    verify: bool,
    out: Any = None,
    device: str | None = None,
) -> Any:
    survivors = dict(zip(numbers, shards, strict=True))
    return ReedSolomon(k, m, matrix=matrix).rebuild(
        survivors, wanted, verify=verify, out=out, device=device
    )


def _update(
    k: int,
    m: int,
    matrix: str,
    shards: list[Any],
    is_listed: bool,
    numbers: Sequence[int],
    old: list[Any],
    new: list[Any],
    out: Any = None,
    device: str | None = None,
) -> Any:
    changes = dict(zip(numbers, zip(old, new, strict=True), strict=True))
    return ReedSolomon(k, m, matrix=matrix).update(
        shards if is_listed else shards[0], changes, out=out, device=device
    )


def _targets(
    m: int, shards: list[Any], is_listed: bool = True, wanted: Any = None, **_: Any
) -> list[Outline]:
    """Return the outline of the wanted shards, or else of the parity."""
    *batch, length = outline_in_bytes(shards[0])
    count = m if wanted is None else len(wanted)
    return [Outline((*(batch if is_listed else batch[:-1]), count, length))]


def _checks_nothing(k: int, shards: list[Any], verify: bool, **_: Any) -> bool:
    return not verify or len(shards) <= k


_ENCODE = Operator("erasure_encode", _encode, _targets, ("shards",))
_REBUILD = Operator("erasure_rebuild", _rebuild, _targets, ("shards",), is_captured=_checks_nothing)
_UPDATE = Operator("erasure_update", _update, _targets, ("shards",))


@constant
def _is_a_code(data_shards: int, parity_shards: int, matrix: str) -> bool:
    try:
        return bool(ReedSolomon(data_shards, parity_shards, matrix=matrix))
    except (TypeError, ValueError):
        return False


def _check(code: ReedSolomon) -> None:
    k, m = code.data_shards, code.parity_shards
    are_plain = type(k) is int and type(m) is int and type(code.matrix) is str
    if not (are_plain and _is_a_code(operator.index(k), operator.index(m), code.matrix)):
        raise Untraceable("ReedSolomon can be traced only with plain numbers that make a code")


def _traced_encode(code: ReedSolomon, data: Any, **options: Any) -> Any:
    return _ENCODE.trace(*_as_operands(code, data), **options)


def _traced_rebuild(code: ReedSolomon, shards: Any, wanted: Any, **options: Any) -> Any:
    if type(shards) is not dict or type(wanted) not in (list, tuple, range):
        raise Untraceable("rebuild can be traced only with a dict of shards and a list of numbers")
    given = _as_operands(code, [*shards.values()])[:-1]
    return _REBUILD.trace(*given, [*shards], [*wanted], **options)


def _traced_update(code: ReedSolomon, parity: Any, changes: Any, **options: Any) -> Any:
    if type(changes) is not dict or not all(
        type(pair) in (list, tuple) and len(pair) == 2 for pair in changes.values()
    ):
        raise Untraceable("update can be traced only with a dict of pairs")
    old, new = ([pair[i] for pair in changes.values()] for i in (0, 1))
    return _UPDATE.trace(*_as_operands(code, parity), [*changes], old, new, **options)


def _as_operands(code: ReedSolomon, shards: Any) -> tuple[int, int, str, list[Any], bool]:
    is_listed = type(shards) in (list, tuple)
    arrays = [*shards] if is_listed else [shards]
    return code.data_shards, code.parity_shards, code.matrix, arrays, is_listed


COUNTERPARTS: dict[Any, Callable[..., Any]] = {
    ReedSolomon.__post_init__: _check,
    ReedSolomon.encode: _traced_encode,
    ReedSolomon.rebuild: _traced_rebuild,
    ReedSolomon.update: _traced_update,
}
