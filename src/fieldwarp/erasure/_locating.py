"""Finding the damaged shards of a code that evaluates a polynomial.

The check of the shards gives, for each spare one, its difference from what the first k imply. The
differences at one place name the shards that are damaged there, by the method of Berlekamp and
Massey. Those are then left out, and the rest are checked again, until they agree.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.shards import RUN, Elements, Recipe, Space, subset_sums
from fieldwarp.erasure._checking import Checker
from fieldwarp.erasure._evaluation import Evaluation, products_of_distances
from fieldwarp.erasure._recipes import Recipes

# One round adds up the differences at no more places than have this many bytes in all.
_MOST_SAMPLED = 4 << 20


class Locator:
    """Looks for damage among some shards, which have these numbers in ascending order."""

    def __init__(self, recipes: Recipes, checker: Checker, numbers: tuple[int, ...]) -> None:
        assert isinstance(recipes.definition, Evaluation)
        self._recipes, self._code, self._checker = recipes, recipes.definition, checker
        self._numbers = np.array(numbers, np.int32)
        #: So many damaged shards of a stripe can be told from all other sets.
        self.most = recipes.checking(numbers).targets // 2
        # What is drawn changes only the number of rounds.
        self._rng = np.random.default_rng(0)

    def in_stripes(self, stripes: NDArray[np.intp]) -> set[int] | None:
        """Return the shards that are damaged in any of these stripes, or None if too many are.

        The same shards are often damaged in many stripes. So each set that is found is tried on the
        next few stripes, and on more of them for as long as that pays.
        """
        found, pending, tried = set[int](), stripes[::-1].tolist(), 1
        while pending:
            if (is_sound := self._in_stripe(pending.pop())) is None:
                return None
            found.update(self._numbers[~is_sound].tolist())
            if some := pending[-tried:]:
                among = range(some[-1], some[0] + 1)
                is_wrong = self._checker.only(is_sound).wrong_stripes(self._recipe(is_sound), among)
                pending[-tried:] = left = [each for each in some if is_wrong[each - among.start]]
                tried = 8 * len(some) if 2 * len(left) < len(some) else max(len(some) // 8, 1)
        return found

    def _recipe(self, is_sound: NDArray[np.bool_]) -> Recipe:
        return self._recipes.checking(tuple(self._numbers[is_sound].tolist()))

    def _in_stripe(self, stripe: int) -> NDArray[np.bool_] | None:
        """Return which shards are sound in one stripe, or None if too few are."""
        is_sound = np.ones(len(self._numbers), np.bool_)
        checker, recipe = self._checker, self._recipe(is_sound)
        for at in checker.pieces(recipe, range(stripe, stripe + 1)):
            while (differences := checker.differences(recipe, at)[:, 0]).max():
                if (rest := self._explain(is_sound, self._sample(differences))) is None:
                    return None
                is_sound = rest
                checker, recipe = self._checker.only(is_sound), self._recipe(is_sound)
        return is_sound

    def _sample(self, differences: Array) -> Elements:
        """Return the sum of the symbols at some random places, which is not zero throughout.

        A shard that is damaged at any of the places is at least as likely as not to show in it.
        """
        device, (count, length) = self._checker.device, differences.shape
        places = np.flatnonzero(device.download(differences.max(axis=0)))
        places = self._rng.choice(places, min(len(places), _MOST_SAMPLED // count), replace=False)
        parts = [places]
        if self._code.space.is_wide:
            start = places - places % RUN
            half = np.minimum(length - start, RUN) // 2
            low, first = np.unique(start + (places - start) % half, return_index=True)
            parts = [low, low + half[first]]
        symbols = np.zeros((count, len(parts[0])), np.uint16)
        for i, part in enumerate(parts):
            taken = device.download(differences.take(device.xp.asarray(part), axis=1))
            symbols |= taken.astype(np.uint16) << 8 * i
        total: Elements = np.bitwise_xor.reduce(
            symbols[:, self._rng.random(symbols.shape[1]) < 0.5], 1
        )
        return total if total.any() else symbols[:, 0]

    def _explain(self, is_sound: NDArray[np.bool_], symbols: Elements) -> NDArray[np.bool_] | None:
        """Return `is_sound` without the shards whose damage gives these differences, or None."""
        space, numbers = self._code.space, self._numbers[is_sound]
        points, elements = self._code.points[numbers], subset_sums(space.basis)
        most, spare = self.most - int((~is_sound).sum()), slice(-len(symbols), None)
        # These are the multipliers of the dual code.
        duals = -(self._code.multipliers[numbers] + products_of_distances(space, points, points))
        terms = space.product(elements[symbols], space.powers[duals[spare] % space.period])
        word = np.zeros((len(is_sound), 2), np.uint8)
        word[np.flatnonzero(is_sound)[spare]] = symbols.astype("<u2").view(np.uint8).reshape(-1, 2)

        for locator in _locators(space, terms, elements[points[spare]], most):
            is_root = _values(space, locator, elements[points]) == 0
            if is_root.sum() == len(locator) - 1 > 0:
                rest = is_sound.copy()
                rest[is_sound] = ~is_root
                recipe = self._recipe(rest)
                CPU.shards.make(left := np.empty((recipe.targets, 2), np.uint8), word[rest], recipe)
                if not left.any():
                    return rest
        return None


def _locators(space: Space, terms: Elements, points: Elements, most: int) -> Iterator[Elements]:
    """Yield polynomials of degree up to `most`, highest term first, whose roots may be the damage.

    Syndrome r is the sum of the terms times their points' r-th powers. Twice as many syndromes as
    there are damaged shards give the right polynomial. So whenever their number has doubled, one
    that has stopped growing is offered. The time thus follows the damage, and not the code.
    """
    count = 2 * most
    syndromes = np.zeros(count, np.uint16)
    locator, earlier = np.zeros((2, count + 2), np.uint16)
    locator[0] = earlier[0] = 1
    degree, gap, earlier_error = 0, 1, 1
    for r in range(count):
        syndromes[r], terms = np.bitwise_xor.reduce(terms), space.product(terms, points)
        error = np.bitwise_xor.reduce(
            space.product(locator[: degree + 1], syndromes[r::-1][: degree + 1])
        )
        if error:
            quotient = space.powers[
                space.logarithms[error] - space.logarithms[earlier_error] + space.period
            ]
            grown, before = max(degree, r + 1 - degree), locator[: degree + 1].copy()
            locator[gap : grown + 1] ^= space.product(earlier[: grown + 1 - gap], quotient)
            if grown > degree:
                earlier[: degree + 1], degree, gap, earlier_error = before, grown, 0, error
        gap += 1
        if degree > most:
            return
        if r + 1 == count or (r & r + 1 == 0 and 2 * degree < r):
            yield locator[: degree + 1]


def _values(space: Space, coefficients: Elements, points: Elements) -> Elements:
    values = np.zeros_like(points)
    for coefficient in coefficients:
        values = space.product(values, points) ^ coefficient
    return values
