"""Erasure codes on the CPU: weighted sums, or the additive FFT where that is quicker."""

import math
from typing import NamedTuple

from fieldwarp import _native
from fieldwarp._backends import additive_fft, costs
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.shards import Cauchy, Recipe, Rectangle
from fieldwarp._backends.rectangles import Line, cut
from fieldwarp._backends.threads import is_brief, split

# The transform takes the stripes of shorter shards side by side, which the weighted sums cannot.
_VECTOR_BYTES, _FEW_STRIPES = 32, 8


class _Prepared(NamedTuple):
    native: _native.ShardRecipe
    #: This is the time for one byte of every shard.
    seconds: float


class CpuShards:
    """The `ShardKernels` of one instruction set."""

    def __init__(self, instruction_set: str) -> None:
        self._name, self._steps = instruction_set, costs.SHARD_STEPS[instruction_set]

    def make(
        self, targets: Array, sources: Array, recipe: Recipe, at: Rectangle | None = None
    ) -> None:
        native, seconds = recipe.prepared.get(self._name) or self._prepare(recipe)
        sources = cut(at, sources) if at else sources
        job = native.job(targets, sources)
        stripes, length = job.shape
        if length < _VECTOR_BYTES and stripes > _FEW_STRIPES:
            key = self._name, "short"
            native, seconds = recipe.prepared.get(key) or self._prepare(recipe, key)
            job = native.job(targets, sources)
        if is_brief(seconds := seconds * stripes * length):
            job.run(0, stripes, 0, length)
            return
        line = Line.to_share(recipe.sources + recipe.targets, length)

        def run_part(part: slice) -> None:
            for rows, columns in line.rectangles(part.start, part.stop):
                job.run(rows.start, rows.stop, columns.start, columns.stop)

        split(run_part, stripes * line.pitch, multiple=line.unit, seconds=seconds)

    def seconds(self, recipe: Recipe) -> float:
        """Return the time that one thread takes for one byte of every shard."""
        return (recipe.prepared.get(self._name) or self._prepare(recipe)).seconds

    def _prepare(self, recipe: Recipe, short_key: tuple[str, str] | None = None) -> _Prepared:
        """Prepare a recipe for all shards, or under a key of its own for short ones."""
        native = _native.ShardRecipe(
            self._name, recipe.sources, recipe.targets, recipe.sums, recipe.addends, recipe.copies
        )
        seconds = self._choose(native, recipe, bool(short_key)) if len(recipe.sums) else 0
        moved = recipe.sources * bool(seconds) + recipe.targets + len(recipe.copies)
        prepared = _Prepared(native, max(seconds, moved * costs.MEMORY_BYTE / 4))
        recipe.prepared[short_key or self._name] = prepared
        return prepared

    def _choose(self, native: _native.ShardRecipe, recipe: Recipe, is_short: bool) -> float:
        """Give the kernel the quicker way to make the sums, and return that way's time."""
        (rows, columns), steps = recipe.matrix.shape, self._steps
        by_weights: float = math.inf if recipe.is_wide else rows * columns * steps.weight
        by_weights *= costs.SHORT_SHARD_SLOWDOWN if is_short else 1
        # In GF(2^16) a product takes twice the look-ups, but every slope is 1.
        products, derivatives = (2, 0.5) if recipe.is_wide else (1, 1)
        moving: float = (rows + columns) * products * steps.row

        def seconds(effort: additive_fft.Effort) -> float:
            terms = effort.couplings * products + effort.derivatives * derivatives
            return moving + effort.butterflies * products * steps.butterfly + terms * steps.term

        if isinstance(recipe.matrix, Cauchy) and moving < by_weights:
            effort = min(additive_fft.efforts(recipe.matrix), key=seconds)
            if seconds(effort) < by_weights:
                native.use_transform(*additive_fft.plan(recipe.matrix, effort.levels))
                return seconds(effort)
        native.use_weights(recipe.weights)
        return by_weights
