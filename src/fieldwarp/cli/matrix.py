"""`fieldwarp matrix`."""

import operator
import re
from collections.abc import Callable
from typing import Annotated

import typer

import fieldwarp as fw
from fieldwarp._io.inputs import require_one_pipe
from fieldwarp._io.outputs import open_output
from fieldwarp.cli.options import Device, Force

app = typer.Typer(help="Exact linear algebra on .npy and text files.", no_args_is_help=True)

_FILE_HELP = "A .npy or text file, or - for standard input."
A = Annotated[str, typer.Argument(metavar="A", help=_FILE_HELP)]
B = Annotated[str, typer.Argument(metavar="B", help=_FILE_HELP)]
Order = Annotated[
    str, typer.Option("--field", metavar="ORDER", help="The field's order: 256, or 2^8.")
]
Poly = Annotated[
    str | None,
    typer.Option("--poly", metavar="POLY", help="The irreducible polynomial.  [default: 0x11d]"),
]
Target = Annotated[
    str,
    typer.Option(
        "-o",
        metavar="OUT",
        show_default=False,
        help="Write here instead of printing: .npy by that ending, or else text.",
    ),
]


@app.command()
def rank(
    a: A,
    field: Order,
    poly: Poly = None,
    output: Target = "-",
    device: Device = "auto",
    force: Force = False,
) -> None:
    """The rank of A, as a bare number."""
    _compute(fw.linalg.matrix_rank, [a], field, poly, output, device, force)


@app.command()
def rref(
    a: A,
    field: Order,
    poly: Poly = None,
    output: Target = "-",
    device: Device = "auto",
    force: Force = False,
) -> None:
    """The reduced row echelon form of A."""
    _compute(fw.Matrix.row_reduce, [a], field, poly, output, device, force)


@app.command()
def solve(
    a: A,
    b: B,
    field: Order,
    poly: Poly = None,
    output: Target = "-",
    device: Device = "auto",
    force: Force = False,
) -> None:
    """An X with A X = B, for A of any shape. Free variables are 0."""
    _compute(fw.linalg.solve, [a, b], field, poly, output, device, force)


@app.command()
def inv(
    a: A,
    field: Order,
    poly: Poly = None,
    output: Target = "-",
    device: Device = "auto",
    force: Force = False,
) -> None:
    """The inverse of A."""
    _compute(fw.linalg.inv, [a], field, poly, output, device, force)


@app.command()
def mul(
    a: A,
    b: B,
    field: Order,
    poly: Poly = None,
    output: Target = "-",
    device: Device = "auto",
    force: Force = False,
) -> None:
    """The matrix product A B."""
    _compute(operator.matmul, [a, b], field, poly, output, device, force)


def _compute(
    operation: Callable[..., object],
    names: list[str],
    order: str,
    poly: str | None,
    output: str,
    device: str,
    force: bool,
) -> None:
    import numpy as np

    from fieldwarp._io.matrices import read_matrix, writer_for

    require_one_pipe(*names)
    field = fw.GF(_order(order), irreducible_poly=poly)
    writer = writer_for(output)
    with open_output(output, force=force, binary=writer.binary) as target:
        first, *others = (read_matrix(name, field) for name in names)
        first = first.to(device)
        result = operation(first, *(other.to(first.device) for other in others))
        writer.write(target, np.asarray(result))


def _order(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,20})(?:\^([0-9]{1,2}))?", text)
    if not match:
        raise ValueError(f"--field takes the field's order, as 256 or 2^8, not {text!r}")
    return int(int(match[1]) ** int(match[2] or 1))
