"""Checking shards against each other, in pieces of bounded memory."""

import math
from collections.abc import Iterator
from copy import copy
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends import CPU, choose_device
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.shards import Recipe, Rectangle
from fieldwarp._backends.rectangles import Line, cut
from fieldwarp._calls import Call
from fieldwarp.erasure._shards import MAKE, Shards, require_whole_symbols, shard_shape

# The most that a check holds of its differences at a time. A GPU needs longer pieces to stay busy.
_CHECKED_ON_THE_CPU, _CHECKED_ON_A_GPU = 8 << 20, 128 << 20
# More differences than this get more memory, since each piece costs some time for each shard.
_MOST_SHARING = 4096
_WORD = 4


class Checker:
    """The shards of a call, whose *differences* under a recipe are all zero if they agree."""

    def __init__(self, call: Call, shards: Shards, device: str | None) -> None:
        (self._sources,) = MAKE.adopt(call, (shards,), ())
        *batch, self._length = shard_shape(call)
        #: The shape of the batch of stripes, and the device that holds them.
        self.batch, self.device = tuple(batch), call.device
        self._call, self._worker = call, choose_device(device, holder=call.device)
        self._choice = device
        self._room = call.device.empty((0,))

    def only(self, is_kept: NDArray[np.bool_]) -> "Checker":
        """Return a checker of some of the shards, which shares this one's memory."""
        other = copy(self)
        other._sources = list(compress(self._sources, is_kept))
        return other

    def pieces(self, recipe: Recipe, stripes: range) -> Iterator[Rectangle]:
        """Cover some stripes with pieces whose differences fit into the memory."""
        require_whole_symbols(recipe, self._length)
        most = _CHECKED_ON_THE_CPU if self._worker is CPU else _CHECKED_ON_A_GPU
        if self._length:
            line = Line.in_units_of(most // min(recipe.targets, _MOST_SHARING), self._length)
            end = stripes.stop * line.pitch
            for start in range(stripes.start * line.pitch, end, line.unit):
                yield from line.rectangles(start, min(start + line.unit, end))

    def differences(self, recipe: Recipe, at: Rectangle) -> Array:
        """Return those of a piece, in the shape (count, stripes, length), until the next call."""
        shape = recipe.targets, *(each.stop - each.start for each in at)
        size = math.prod(shape)
        if self._room.size < size + _WORD:
            self._room = self.device.empty((size + _WORD,))
        made = self._room[:size].reshape(shape)
        if self._worker is self.device and self._choice != "auto":
            self.device.shards.make(made, self._sources, recipe, at)
        else:
            MAKE.compute(self._call, [made], [cut(at, self._sources)], self._choice, (recipe,))
        return made

    def wrong_stripes(self, recipe: Recipe, stripes: range | None = None) -> NDArray[np.bool_]:
        """Return whether the shards disagree, for each of some stripes, or of all."""
        stripes = stripes or range(math.prod(self.batch))
        is_wrong = np.zeros(len(stripes), np.bool_)
        # All pieces are queued before the first verdict is awaited.
        pieces = list(self.pieces(recipe, stripes))
        for at, largest in zip(
            pieces, [self._largest_word(recipe, at) for at in pieces], strict=True
        ):
            own = slice(at[0].start - stripes.start, at[0].stop - stripes.start)
            if largest and own.stop - own.start == 1:
                is_wrong[own] = True
            elif largest:
                largest_bytes = self.differences(recipe, at).max(axis=(0, 2))
                is_wrong[own] |= self.device.download(largest_bytes) != 0
        return is_wrong

    def _largest_word(self, recipe: Recipe, at: Rectangle) -> Array:
        """A GPU reduces a whole array of words much faster than a few long rows of bytes."""
        size = self.differences(recipe, at).size
        words = self._room[: size + -size % _WORD]
        if size % _WORD:
            words[size:] = 0
        return words.view(f"u{_WORD}").max()
