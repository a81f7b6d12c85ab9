"""`fieldwarp matrix`."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from enum import StrEnum
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

import fieldwarp as fw
from fieldwarp._files.outputs import create
from fieldwarp.cli._options import Device, Force
from fieldwarp.cli._outputs import target_named
from fieldwarp.cli._progress import reported_progress

app = typer.Typer(help="Exact linear algebra on matrix files.", no_args_is_help=True)

Meaning = StrEnum("Meaning", ["exponents", "elements"])

FILE_HELP = (
    "A .npy, .npz, text, Octave, Matrix Market, alist, .qc or SMS file, gzipped or not;"
    " - for standard input."
)
_WITH_TWO_FILES = " With two files, it goes to those that need it; give it twice for each in turn."
Order = Annotated[
    str | None,
    typer.Option(
        "--field",
        metavar="ORDER",
        help="The field's order: a prime below 2^64, or a power of a prime up to 2^16, such as"
        " 2^8, 7^3 or 2^61-1. Not needed if a file names its field.",
    ),
]
Poly = Annotated[
    str | None,
    typer.Option(
        "--poly",
        metavar="POLY",
        help="The irreducible polynomial of GF(p^m). The default is Conway's: 0x11d for 2^8."
        " Some alists, such as those over GF(64), have no default.",
    ),
]
Header = Annotated[
    list[bool] | None,
    typer.Option(
        "--header/--no-header",
        show_default=False,
        help="Whether the first line of a text file, such as 0,1,2, names the columns or is a row."
        + _WITH_TWO_FILES,
    ),
]
Values = Annotated[
    list[Meaning] | None,
    typer.Option(
        "--values",
        metavar="exponents|elements",
        help="Whether a non-binary alist or a Matrix Market file holds exponents of x or elements."
        + _WITH_TWO_FILES,
    ),
]
Lift = Annotated[
    list[int] | None,
    typer.Option(
        "--lift",
        metavar="Z",
        help="Read a table of shifts of a quasi-cyclic code: each becomes a block of Z x Z, and -1"
        " a block of zeros. With two files, it goes to both; give it twice for each in turn, with 0"
        " for a plain matrix.",
    ),
]
Target = Annotated[
    str,
    typer.Option(
        "-o",
        metavar="OUT",
        show_default=False,
        help="Write here instead of printing: .npy, .mtx, .csv or .tsv by that ending, or else"
        " text. Add .gz to compress it.",
    ),
]


def _command(name: str, meaning: str, operation: Callable[..., "fw.Matrix | int"]) -> None:
    """Add a command that takes a file for each parameter of `operation`, and then the options."""
    operands = signature(operation).parameters

    def command(
        field: Order = None,
        poly: Poly = None,
        header: Header = None,
        values: Values = None,
        lift: Lift = None,
        output: Target = "-",
        device: Device = "auto",
        force: Force = False,
        **files: str,
    ) -> None:
        from fieldwarp._matrix_files import read_matrices, writer_for

        names, (encode, is_binary) = [files[each] for each in operands], writer_for(output)
        sources = [sys.stdin if name == "-" else name for name in names]
        choices: dict[str, Any] = {
            "header": header or (),
            "values": values or (),
            "lift": lift or (),
        }
        with create(target_named(output, is_binary), replace=force, sources=sources) as target:
            with reported_progress("reading"):
                first, *others = read_matrices(names, field, poly, **choices)
            with reported_progress("computing"):
                first = first.to(device)
                result = operation(first, *(other.to(first.device) for other in others))
            # A bar would be drawn over printed rows.
            with nullcontext() if output == "-" else reported_progress("writing"):
                for piece in encode(result):
                    target.write(piece)

    *options, _ = signature(command).parameters.values()
    command.__signature__ = Signature([*map(_file, operands.values()), *options])  # type: ignore[attr-defined]
    app.command(name, help=meaning)(command)


def _file(operand: Parameter) -> Parameter:
    argument = typer.Argument(metavar=operand.name.upper(), help=FILE_HELP)
    return operand.replace(annotation=Annotated[str, argument])


# The lambdas put off importing the library until a command runs.
_command("rank", "Compute the rank of A, as a bare number.", lambda a: fw.linalg.matrix_rank(a))
_command("rref", "Compute the reduced row echelon form of A.", lambda a: a.row_reduce())
_command("det", "Compute the determinant of A, as a bare number.", lambda a: int(fw.linalg.det(a)))
_command("inv", "Compute the inverse of A.", lambda a: fw.linalg.inv(a))
_command("null", "Find a basis of all x with A x = 0, one vector a row.", lambda a: a.null_space())
_command(
    "solve",
    "Find an X with A X = B, for A of any shape. Free variables are 0.",
    lambda a, b: fw.linalg.solve(a, b),
)
_command("mul", "Compute the matrix product A B.", lambda a, b: a @ b)
