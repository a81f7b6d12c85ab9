"""The options that resolve an ambiguous file, and their assignment to the files of a command."""

from collections.abc import Container, Sequence
from typing import Literal, NamedTuple, TypeVar

from fieldwarp._matrix_files.text import Line

Values = Literal["exponents", "elements"]
_Choice = TypeVar("_Choice", bool, Values)


class Options(NamedTuple):
    """The command line's options for one file. None means that an option was not given."""

    header: bool | None = None
    values: Values | None = None
    #: True if `values` also went to another file, in which case this file may contradict it.
    values_shared: bool = False
    #: The size of the blocks that a table of shifts stands for, or 0 if none was given.
    lift: int = 0


def for_each_file(
    header: Sequence[bool], values: Sequence[Values], fitting: Sequence[Container[bool | Values]]
) -> list[Options]:
    """Return the options of each file. `fitting` holds the choices that each file can use."""
    headers = _spread("--header or --no-header", header, fitting)
    readings = _spread("--values", values, fitting)
    shared = len(values) < len(readings) - readings.count(None)
    return [Options(*each, shared) for each in zip(headers, readings, strict=True)]


def lift_of_each(lifts: Sequence[int], files: int) -> list[int]:
    """Return the lift of each file. A single one goes to all of them."""
    if len(lifts) > files:
        raise ValueError("give --lift once, or once for each file")
    if not all(0 <= lift < 2**64 for lift in lifts):
        raise ValueError("the size of a block, which --lift gives, must be from 1 to 2^64 - 1")
    return list(lifts) if len(lifts) == files else [lifts[0] if lifts else 0] * files


def _spread(
    option: str, given: Sequence[_Choice], fitting: Sequence[Container[bool | Values]]
) -> list[_Choice | None]:
    """Return one choice for each file. A single choice goes to the files it fits, or to all."""
    if len(given) > len(fitting):
        raise ValueError(f"give {option} once, or once for each file")
    if len(given) == len(fitting):
        return list(given)
    if not given:
        return [None] * len(fitting)
    fits = [given[0] in choices for choices in fitting]
    return [given[0] if fit or not any(fits) else None for fit in fits]


def settle_values(shown: Values | None, why: str, line: Line, options: Options) -> Values:
    """Decide whether a file's values are exponents or elements, or raise at `line`.

    `shown` is what the file itself reveals, or None. `why` gives the evidence, or says why there is
    none.
    """
    if shown and options.values not in (None, shown) and not options.values_shared:
        raise line.error(f"{why}, so the values are {shown}, but --values says {options.values}")
    if values := shown or options.values:
        return values
    raise line.error(
        f"the values may be exponents of x or elements, since {why};"
        " give --values exponents or --values elements"
    )
