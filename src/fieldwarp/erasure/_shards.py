"""The operation that makes shards, with the forms in which callers give and get them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from fieldwarp._arrays import BYTES, Location, locate
from fieldwarp._arrays.aliasing import overlap, start_together, writable_memory
from fieldwarp._arrays.libraries import UINT8, each_byte, shape_in_bytes
from fieldwarp._backends import CPU, costs
from fieldwarp._backends.cpu.erasure import CpuShards
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.protocols.shards import Recipe
from fieldwarp._backends.threads import thread_count
from fieldwarp._calls import Call, Cost, Operation
from fieldwarp._calls.operands import Form
from fieldwarp._calls.results import Result
from fieldwarp._native import Layout
from fieldwarp.erasure._overlaps import overlapping
from fieldwarp.erasure._pipeline import by_columns

# A list of these needs no look at each item's library and device.
_HOST_VIEWS: dict[type, Callable[[Any], Array]] = {
    np.ndarray: np.asarray,
    bytes: partial(np.frombuffer, dtype=UINT8),
}


class Shards(NamedTuple):
    """A caller's argument: a list of the shards of these numbers, or one array of them all."""

    value: Any
    name: str
    numbers: Sequence[int]

    @property
    def location(self) -> Location:
        if not isinstance(self.value, list | tuple):
            return locate(self.value, self.name)
        if len(self.value) != len(self.numbers):
            raise ValueError(
                f"{self.name} must hold {len(self.numbers)} shards, not {len(self.value)}"
            )
        return locate(self.value[0], f"{self.name}[{self.numbers[0]}]")

    def each(self) -> Iterator[tuple[Any, str]]:
        """Yield each of the caller's arrays with its name."""
        if isinstance(self.value, list | tuple):
            yield from zip(self.value, (f"{self.name}[{i}]" for i in self.numbers), strict=True)
        else:
            yield self.value, self.name

    def require_shape(self, arrays: list[Array], shape: Shape, owner: str) -> None:
        for array, (_, name) in zip(arrays, self.each(), strict=True):
            if (actual := shape_in_bytes(array)) != shape:
                raise ValueError(f"{name} has the shape {actual} in bytes, but {owner} has {shape}")


def _adopt(call: Call, shards: Shards, name: str) -> Any:
    """Adopt shards as `ShardKernels.make` takes them. All must be on the call's device."""
    if not isinstance(given := shards.value, list | tuple):
        array, count = call.view(given, shards.name), len(shards.numbers)
        if array.shape[-2:-1] != (count,):
            raise ValueError(
                f"{shards.name} must be a list of {count} shards or have the shape"
                f" (..., {count}, length), not {array.shape}"
                + "; split it into parts of one length, padding the last"
                * (array.ndim == 1)
            )
        return call.read(array, count) if array.ndim == 2 else _stack(call, array)
    view = len(types := {*map(type, given)}) == 1 and _HOST_VIEWS.get(*types)
    arrays = list(map(view, given)) if view else []
    if types == {call.device.xp.ndarray} != {np.ndarray}:
        # CuPy's arrays need no views, if they are on one GPU.
        arrays = list(given) if len({each.data.device_id for each in given}) == 1 else []
    if len({(each.shape, each.dtype) for each in arrays}) != 1 or arrays[0].dtype is not UINT8:
        arrays = []
        for value, own_name in shards.each():
            call.join(location := locate(value, own_name))
            arrays.append(location.library.view_memory(value, location.device))
        shards.require_shape(arrays, shape_in_bytes(arrays[0]), next(shards.each())[1])
    call.viewed.append((name, arrays))
    return [_rows(call, each) for each in arrays]


def _rows(call: Call, shard: Array, *, to_write: bool = False) -> Array:
    """Return a shard as a row of adjacent bytes for each stripe, or flat if it is one stripe."""
    if shard.strides[-1:] == (1,) and shard.ndim <= 2 and shard.dtype is UINT8:
        return shard
    *batch, length = shape_in_bytes(shard)
    return _reshaped(call, shard, (math.prod(batch), length), to_write)


def _stack(call: Call, shards: Array, *, to_write: bool = False) -> Array:
    """Return an array of shape (..., count, length) as bytes of shape (count, stripes, length)."""
    *batch, count, length = shape_in_bytes(shards)
    by_shard = shards.transpose(len(batch), *range(len(batch)), len(batch) + 1)
    return _reshaped(call, by_shard, (count, math.prod(batch), length), to_write)


def _reshaped(call: Call, array: Array, shape: Shape, to_write: bool) -> Array:
    view = each_byte(array).reshape(shape)
    if view.strides[-1] == 1 and (not to_write or overlap(view, array, call.device)):
        return view
    return call.write(array).reshape(shape) if to_write else view.copy()


def _split(stack: Array) -> list[Array]:
    return [stack[..., i, :] for i in range(stack.shape[-2])]


def shard_shape(call: Call) -> Shape:
    """Return the shape in bytes of one of the shards that the call has adopted."""
    if isinstance(given := call.viewed[0][1], list):
        return shape_in_bytes(given[0])
    return (*given.shape[:-2], given.shape[-1] * given.itemsize)


def require_whole_symbols(recipe: Recipe, length: int) -> None:
    """Raise if shards of this length end within a symbol."""
    if recipe.is_wide and length % 2:
        raise ValueError(
            f"the shards of a 'leopard' code must have an even number of bytes, not {length}"
        )


class _Targets(Result):
    """The recipe's targets: in `out`, or else as the first of the given shards is."""

    def shape(self, _: Any, count: int, size: int, options: Sequence[Recipe]) -> Shape | None:
        recipe = options[0]
        fits = count == recipe.sources and not (size % 2 and recipe.is_wide)
        return (recipe.targets, size) if fits and recipe.targets else None

    def allocate(self, call: Call, _: Any, out: Any, options: Sequence[Recipe]) -> Sequence[Any]:
        shape, count = shard_shape(call), options[0].targets
        require_whole_symbols(options[0], shape[-1])
        stacked = (*shape[:-1], count, shape[-1])
        if isinstance(out, list | tuple):
            targets = _outputs(call, Shards(out, "out", range(count)), shape)
        elif out is not None:
            (targets,) = _outputs(call, Shards(out, "out", ()), stacked)
        elif call.location.library is BYTES:
            new = [BYTES.allocate(shape, CPU) for _ in range(count)]
            targets, call.deliver = [array for array, _ in new], lambda: [get() for _, get in new]
        else:
            targets = call.result(stacked, None)
        if out is not None:
            _require_apart(call, targets, call.viewed[0][1], options[0])
        if isinstance(targets, list):
            return [[_rows(call, each, to_write=True) for each in targets]]
        return [
            call.write(targets, count)
            if targets.ndim == 2
            else _stack(call, targets, to_write=True)
        ]


def _outputs(call: Call, out: Shards, shape: Shape) -> list[Array]:
    """Return views of the caller's `out`, in which a flat array may stand for any shape."""
    if isinstance(out.value, list | tuple) and len(out.value) != len(out.numbers):
        raise ValueError(f"out must hold {len(out.numbers)} shards, not {len(out.value)}")
    locations, arrays = [], []
    for value, name in out.each():
        call.join(location := locate(value, name))
        array = writable_memory(value, location, name)
        if array.ndim == 1 < len(shape) and array.nbytes == math.prod(shape):
            array = each_byte(array).reshape(shape) if array.flags.c_contiguous else array
        locations.append((location, value))
        arrays.append(array)
    out.require_shape(arrays, shape, "the result")
    call.changed, call.deliver = locations, lambda: out.value
    return arrays


def _require_apart(call: Call, targets: Any, sources: Any, recipe: Recipe) -> None:
    """Raise if a target overlaps another shard, unless it is in the place of its own original."""
    written, read = (each if isinstance(each, list) else [each] for each in (targets, sources))
    if not any(overlapping(written + read, len(written), call.device)):
        return
    written, read = (
        each if isinstance(each, list) else _split(each) for each in (targets, sources)
    )
    # These are the recipe's last sources.
    unseen, originals = recipe.sources - len(read), dict(recipe.copies.tolist())
    originals.update(zip(recipe.sums.tolist(), recipe.addends.tolist(), strict=False))
    for i, j in overlapping(written + read, len(written), call.device):
        if (source := j - len(written)) < 0:
            raise ValueError("the shards of out overlap each other")
        if originals.get(i) != unseen + source or not start_together(
            written[i], read[source], call.device
        ):
            raise ValueError(
                "out overlaps a shard that is read, other than in that shard's own place"
            )


@dataclass(frozen=True)
class _Cost(Cost):
    #: Only if a GPU may take it over does long work need more than the CPU's kernel.
    may_move: bool = False

    def of(self, count: int, size: int, options: Sequence[Recipe]) -> float:
        return self._on_the_cpu(size // count, options[0]) if self.may_move else 0

    def seconds(self, output: Any, inputs: Sequence[Any], options: Sequence[Recipe]) -> float:
        return self._on_the_cpu(len(output) and output[0].size, options[0])

    def _on_the_cpu(self, columns: int, recipe: Recipe) -> float:
        return columns and columns * cast(CpuShards, CPU.shards).seconds(recipe)

    def saved_by_a_gpu(self, output: Any, inputs: Sequence[Any], seconds: float) -> float:
        moved = (len(output) + len(inputs[0])) * output[0].size
        return float(seconds / thread_count() - moved * costs.STAGED_BYTE)


#: It takes `Shards`, with a `Recipe`.
MAKE = Operation(
    {"shards": Form(_adopt, Layout.SHARDS)},
    _Targets(),
    _Cost(costs.MEMORY_BYTE),
    "shards.make",
    divide=by_columns,
    locate=lambda shards: shards.location,
)
_MAKE_ON_ANY_DEVICE = replace(MAKE, cost=_Cost(costs.MEMORY_BYTE, may_move=True))


def make(shards: Shards, recipe: Recipe, out: Any, device: str | None) -> Any:
    """Return the recipe's targets to the caller."""
    operation = _MAKE_ON_ANY_DEVICE if device == "auto" else MAKE
    return operation.call((shards,), out, device, (recipe,))


def add_changes(
    recipe: Recipe, parity: Shards, old: Shards, new: Shards, out: Any, device: str | None
) -> Any:
    """Make the recipe's targets from the sums of old and new shards, and then the parity."""
    with Call(parity.location) as call:
        (given,), changes = MAKE.adopt(call, (parity,), ()), []
        if old.numbers:
            for side in old, new:
                changes.append(_adopt(call, side, side.name))
                side.require_shape(call.viewed[-1][1], shard_shape(call), "a parity shard")
        sources = [*(a ^ b for a, b in zip(*changes, strict=True)), *given]
        outputs = MAKE.result.allocate(call, (parity,), out, (recipe,))
        MAKE.compute(call, outputs, [sources], device, (recipe,))
        return call.finish()
