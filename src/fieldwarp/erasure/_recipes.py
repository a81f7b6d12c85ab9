"""Which shards of a code are read, and how they give the wanted ones or check each other."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from fieldwarp import linalg
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._backends.protocols.shards import NONE, Cauchy, Numbers, Recipe
from fieldwarp._forks import cached_property
from fieldwarp.erasure._errors import NotEnoughShards
from fieldwarp.erasure._evaluation import FIELD, Evaluation
from fieldwarp.erasure._matrices import CODES

_CACHED_CODES, _CACHED_RECIPES = 16, 256
# A recipe takes some 200 bytes for each shard, so a code keeps only those of so many shards in all.
_CACHED_SHARDS = 1 << 18


class Recipes:
    """The recipes of one code."""

    def __init__(self, name: str, data_shards: int, total_shards: int) -> None:
        self._name, self._k, self._n = name, data_shards, total_shards
        self.definition = CODES[name](data_shards, total_shards)
        cached = lru_cache(min(_CACHED_RECIPES, _CACHED_SHARDS // total_shards))
        self.making, self.checking = cached(self._making), cached(self._checking)
        self.updating = cached(self._updating)

    @cached_property
    def encoding(self) -> Recipe:
        """How the data shards give the parity."""
        return self._making((*range(self._k),), (*range(self._k, self._n),))[1]

    def _making(
        self, present: tuple[int, ...], wanted: tuple[int, ...]
    ) -> tuple[list[int], Recipe]:
        """Return the first independent shards, and how they give the wanted ones."""
        numbers, targets = self._checked(wanted), np.arange(len(wanted), dtype=np.int32)
        read = self._independent(np.sort(self._checked(present)))
        # Each shard is taken from a source, or else from the first target that wants it.
        origins = np.empty(self._n, np.int32)
        origins[numbers[::-1]] = self._k + targets[::-1]
        origins[read] = np.arange(self._k)
        originals = origins[numbers]
        is_sum = originals == self._k + targets
        copies = np.stack([targets, originals], axis=1)[~is_sum]
        matrix = self._matrix(numbers[is_sum], read)
        recipe = Recipe(FIELD._kind, self._k, len(wanted), targets[is_sum], matrix, copies=copies)
        return read.tolist(), recipe

    def _checking(self, present: tuple[int, ...]) -> Recipe:
        """Return how these shards, in ascending order, give targets that are zero if they agree."""
        numbers, k = self._checked(present), self._k
        if len(present) <= k:
            raise NotEnoughShards(f"verifying takes more than {k} shards, and got {len(present)}")
        if isinstance(self.definition, Evaluation):
            # Each spare shard is added to what the first k give for it.
            spare = np.arange(len(present) - k, dtype=np.int32)
            matrix = self.definition.matrix(numbers[k:], numbers[:k])
            return Recipe(FIELD._kind, len(present), len(spare), spare, matrix, addends=spare + k)
        weights = np.ascontiguousarray(FIELD(self.definition[numbers]).T.null_space())
        sums = np.arange(len(weights), dtype=np.int32)
        return Recipe(FIELD._kind, len(present), len(sums), sums, weights)

    def _updating(self, changed: tuple[int, ...]) -> Recipe:
        """Return how the changes of these data shards, and then the old parity, give the new."""
        for number in changed:
            if not 0 <= number < self._k:
                raise ValueError(
                    f"there is no data shard {number}; they are numbered 0 to {self._k - 1}"
                )
        whole, columns = self.encoding, np.array(changed, np.int32)
        sources, parity = len(changed) + whole.targets, whole.sums + len(changed)
        if not changed:
            copies = np.stack([whole.sums, parity], axis=1)
            return replace(whole, sources=sources, sums=NONE, copies=copies)
        if isinstance(whole.matrix, Cauchy):
            return replace(
                whole, sources=sources, matrix=whole.matrix.columns(columns), addends=parity
            )
        return replace(whole, sources=sources, matrix=whole.matrix.take(columns, 1), addends=parity)

    def _checked(self, numbers: tuple[int, ...]) -> Numbers:
        if numbers and not 0 <= min(numbers) <= max(numbers) < self._n:
            stranger = next(number for number in numbers if not 0 <= number < self._n)
            raise ValueError(f"there is no shard {stranger}; they are numbered 0 to {self._n - 1}")
        return np.array(numbers, np.int32)

    def _independent(self, present: Numbers) -> Numbers:
        read = present[: self._k]
        if not isinstance(self.definition, Evaluation):
            read = present[list(FIELD(self.definition[present]).T.pivots())]
        if len(read) < self._k:
            message = f"decoding takes {self._k} shards, and got {len(present)}"
            if len(present) >= self._k:
                message += (
                    f", of which only {len(read)} are independent under the {self._name!r} matrix"
                )
            raise NotEnoughShards(message)
        return read

    def _matrix(self, made: Numbers, read: Numbers) -> HostBytes | Cauchy:
        if isinstance(self.definition, Evaluation):
            return self.definition.matrix(made, read)
        given, wanted = (FIELD(self.definition[numbers]).T for numbers in (read, made))
        return np.ascontiguousarray(linalg.solve(given, wanted).T)


recipes_of = lru_cache(_CACHED_CODES)(Recipes)
