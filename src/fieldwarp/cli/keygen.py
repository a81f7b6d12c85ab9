"""`fieldwarp keygen`."""

import os
from typing import Annotated

import typer

from fieldwarp._io.keys import encode_secret
from fieldwarp._io.outputs import open_output
from fieldwarp.cli.options import Force

app = typer.Typer(help="Make key files.", no_args_is_help=True)


@app.command()
def secret(
    output: Annotated[
        str, typer.Option("-o", metavar="KEY", help="The key file, or - for standard output.")
    ],
    size: Annotated[
        int, typer.Option("--bytes", metavar="16|24|32|64", help="The length of the key.")
    ] = 32,
    force: Force = False,
) -> None:
    """Write a random key, in hexadecimal, to a file that only you can read."""
    if size not in (16, 24, 32, 64):
        raise ValueError(f"--bytes must be 16, 24, 32 or 64, not {size}")
    with open_output(output, force=force, private=True) as target:
        target.write(encode_secret(os.urandom(size)))
