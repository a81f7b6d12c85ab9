"""The class of Reed-Solomon codes."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.shards import Recipe
from fieldwarp._calls import Call
from fieldwarp._forks import cached_property
from fieldwarp._matrix import Matrix
from fieldwarp._untraced import traceable, untraced
from fieldwarp.erasure import _leopard
from fieldwarp.erasure._checking import Checker
from fieldwarp.erasure._errors import InconsistentShards, NotEnoughShards
from fieldwarp.erasure._evaluation import FIELD, Evaluation
from fieldwarp.erasure._locating import Locator
from fieldwarp.erasure._matrices import CODES
from fieldwarp.erasure._recipes import Recipes, recipes_of
from fieldwarp.erasure._shards import MAKE, Shards, add_changes, make

_Numbers = tuple[int, ...]


@dataclass(frozen=True)
class ReedSolomon:
    """A code whose shards are numbered from 0: first the data itself, then its parity.

    `matrix` is "cauchy", "zfec", "backblaze" or "leopard", with which any `data_shards` shards give
    back the data, or "isal", with which a few such sets do not. A code has at most 256 shards, but
    a "leopard" code up to 65,536, whose length must be even.

    >>> code = fw.erasure.ReedSolomon(data_shards=2, parity_shards=1)
    >>> (parity,) = code.encode([b"one", b"two"])
    >>> code.reconstruct({1: b"two", 2: parity})
    [b'one', b'two']
    """

    data_shards: int = 10
    parity_shards: int = 4
    _: KW_ONLY
    matrix: str = "cauchy"

    @traceable
    def __post_init__(self) -> None:
        for name, least in ("data_shards", 1), ("parity_shards", 0):
            count = operator.index(getattr(self, name))
            if count < least:
                raise ValueError(f"{name} must be at least {least}, not {count}")
            object.__setattr__(self, name, count)  # A NumPy integer could overflow.
        if self.matrix not in CODES:
            known = ", ".join(map(repr, CODES))
            raise ValueError(f"unknown matrix {self.matrix!r}; use one of {known}")
        if self.matrix == "leopard":
            _leopard.require_counts(self.data_shards, self.parity_shards)
        elif self.total_shards > FIELD.order:
            raise ValueError(
                f"a {self.matrix!r} code has at most {FIELD.order} shards,"
                f" not {self.data_shards} + {self.parity_shards}; matrix='leopard' takes more"
            )

    @property
    def total_shards(self) -> int:
        """The number of data and parity shards together."""
        return self.data_shards + self.parity_shards

    @property
    def parity_matrix(self) -> Matrix:
        """The matrix C over GF(2^8) for which the parity is C @ data. "leopard" has none."""
        if self._recipes.encoding.is_wide:
            raise ValueError(
                "a 'leopard' code has no matrix over GF(2^8): its symbols have 16 bits"
            )
        return FIELD(self._recipes.encoding.weights)

    @traceable
    def encode(self, data: Any, *, out: Any = None, device: str | None = None) -> Any:
        """Return the parity shards of the data shards.

        >>> fw.erasure.ReedSolomon(2, 1).encode(np.zeros((2, 100), np.uint8)).shape
        (1, 100)
        """
        given = Shards(data, "data", range(self.data_shards))
        return make(given, self._recipes.encoding, out, device)

    def reconstruct(
        self,
        shards: Mapping[int, Any],
        *,
        verify: bool = True,
        out: Any = None,
        device: str | None = None,
    ) -> Any:
        """Return all the data shards, given the shards that survive. See `rebuild`."""
        return self.rebuild(shards, range(self.data_shards), verify=verify, out=out, device=device)

    @traceable
    def rebuild(
        self,
        shards: Mapping[int, Any],
        wanted: Iterable[int],
        *,
        verify: bool = True,
        out: Any = None,
        device: str | None = None,
    ) -> Any:
        """Return the shards of these numbers, data or parity, in this order.

        Raises NotEnoughShards if the survivors do not determine the data. If there are more than
        `data_shards` of them, all are checked against each other before anything is written, and a
        mismatch raises InconsistentShards. `verify=False` reads only `data_shards` of them.

        >>> code = fw.erasure.ReedSolomon(2, 1)
        >>> code.rebuild({0: b"one", 2: code.encode([b"one", b"two"])[0]}, [1])
        [b'two']
        """
        read, recipe = self._recipes.making(_numbers_in(shards), (*map(operator.index, wanted),))
        if verify and len(shards) > len(read):
            present = tuple(sorted(_numbers_in(shards)))
            shards = {i: shards[i] for i in present}  # A lookup may read a file, so each is kept.
            _require_agreement(
                self._recipes.checking(present), list(shards.values()), present, device
            )
        given = Shards([*map(shards.__getitem__, read)], "shards", read)
        return make(given, recipe, out, device)

    @untraced
    def verify(self, shards: Any, *, device: str | None = None) -> None:
        """Raise InconsistentShards unless one set of data gives all of these shards.

        They are all the code's shards, or a mapping that holds more than `data_shards` of them.
        Raises NotEnoughShards if damage to one of them could not be noticed.
        """
        shards, numbers = self._numbered(shards)
        checks = self._recipes.checking(numbers)
        _require_agreement(checks, shards, numbers, device)
        if not len(checks.addends) and not (is_checked := checks.weights.any(axis=0)).all():
            raise NotEnoughShards(
                f"under the {self.matrix!r} matrix, none of the other shards can check shard"
                f" {numbers[is_checked.argmin()]}; verifying it takes more of them"
            )

    @untraced
    def locate(self, shards: Any, *, device: str | None = None) -> list[int]:
        """Return the numbers of the damaged shards in ascending order.

        The shards are given as to `verify`. With s more of them than `data_shards`, this finds up
        to s // 2 in each stripe, and names those of all stripes. It raises InconsistentShards if no
        such set explains the damage.

        >>> code = fw.erasure.ReedSolomon(2, 2)
        >>> code.locate([b"one", b"twX", *code.encode([b"one", b"two"])])
        [1]
        """
        if not isinstance(self._recipes.definition, Evaluation):
            raise ValueError(
                f"the {self.matrix!r} matrix cannot locate damage, since different sets of its"
                " shards may explain the same; `verify` notices it"
            )
        shards, numbers = self._numbered(shards)
        checks, given = self._recipes.checking(numbers), Shards(shards, "shards", numbers)
        with Call(given.location) as call:
            checker = Checker(call, given, device)
            is_wrong, locator = (
                checker.wrong_stripes(checks),
                Locator(self._recipes, checker, numbers),
            )
            if (damaged := locator.in_stripes(np.flatnonzero(is_wrong))) is None:
                raise _disagreement(
                    is_wrong.reshape(checker.batch),
                    f", and more are damaged than the {locator.most} that"
                    f" {checks.targets} spare ones can locate",
                )
        return sorted(damaged)

    @traceable
    def update(
        self,
        parity: Any,
        changes: Mapping[int, tuple[Any, Any]],
        *,
        out: Any = None,
        device: str | None = None,
    ) -> Any:
        """Return the parity after some data shards have changed, without reading the others.

        `changes` maps the number of each to its old and its new bytes. `out` may be `parity`.

        >>> code = fw.erasure.ReedSolomon(2, 1)
        >>> parity = code.update(code.encode([b"one", b"two"]), {1: (b"two", b"six")})
        >>> parity == code.encode([b"one", b"six"])
        True
        """
        if not isinstance(changes, Mapping):
            raise TypeError(f"changes must be a dict of pairs, not a {type(changes).__name__}")
        numbers, pairs = _numbers_in(changes), list(changes.values())
        for number, pair in zip(numbers, pairs, strict=True):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError(f"changes[{number}] must be a pair: the old shard and the new one")
        recipe = self._recipes.updating(numbers)
        if not self.parity_shards and isinstance(parity, list | tuple) and not parity:
            return [] if out is None else out
        old, new = (
            Shards([pair[i] for pair in pairs], name, numbers)
            for i, name in enumerate(("old", "new"))
        )
        given = Shards(parity, "parity", range(self.parity_shards))
        return add_changes(recipe, given, old, new, out, device)

    def _numbered(self, shards: Any) -> tuple[Any, _Numbers]:
        """Return all shards as they are, or those of a mapping as a list, with their numbers."""
        if not isinstance(shards, Mapping):
            return shards, tuple(range(self.total_shards))
        numbers = tuple(sorted(_numbers_in(shards)))
        return [shards[i] for i in numbers], numbers

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)  # This leaves out the recipes.

    @cached_property
    def _recipes(self) -> Recipes:
        return recipes_of(self.matrix, self.data_shards, self.total_shards)


def rebuild_into(
    call: Call, out: Array, code: ReedSolomon, shards: Mapping[int, Array], wanted: Iterable[int]
) -> None:
    """Fill the rows of `out` with the wanted shards, within a call and without verifying.

    The given shards are flat bytes on the call's device, and do not overlap `out`.
    """
    read, recipe = code._recipes.making((*shards,), (*wanted,))
    MAKE.compute(call, [out], [[shards[i] for i in read]], None, (recipe,))


def _numbers_in(shards: Mapping[int, Any]) -> _Numbers:
    if type(shards) is not dict and not isinstance(shards, Mapping):
        raise TypeError(
            f"shards must map each shard's number to the shard, as a dict does;"
            f" a {type(shards).__name__} does not"
        )
    return (*map(operator.index, shards),)


def _require_agreement(checks: Recipe, shards: Any, numbers: _Numbers, device: str | None) -> None:
    given = Shards(shards, "shards", numbers)
    with Call(given.location) as call:
        call.device.refuse_capture("shards that disagree must raise an error; see verify=False")
        checker = Checker(call, given, device)
        if (is_wrong := checker.wrong_stripes(checks)).any():
            raise _disagreement(is_wrong.reshape(checker.batch))


def _disagreement(is_wrong: NDArray[np.bool_], more: str = "") -> InconsistentShards:
    message = "the shards do not agree with each other"
    if is_wrong.ndim:
        first = np.argwhere(is_wrong)[0].tolist()
        message += f" in {is_wrong.sum()} of {is_wrong.size} stripes, first at {first}"
    error = InconsistentShards(message + more)
    error.stripes = is_wrong
    return error
