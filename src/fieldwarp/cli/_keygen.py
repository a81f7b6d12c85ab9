"""`fieldwarp keygen`."""

import os
from typing import Annotated, Literal

import typer

from fieldwarp._files.keys import SECRET_SIZES, encode_secret
from fieldwarp._files.outputs import create
from fieldwarp.cli._options import Force
from fieldwarp.cli._outputs import target_named

app = typer.Typer(help="Make key files.", no_args_is_help=True)

Format = Literal["pkcs8", "openssh"]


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
    if size not in SECRET_SIZES:
        raise ValueError(f"--bytes must be 16, 24, 32 or 64, not {size}")
    with create(target_named(output, binary=False), replace=force, private=True) as target:
        target.write(encode_secret(os.urandom(size)))


@app.command()
def signing(
    output: Annotated[
        str, typer.Option("-o", metavar="KEY", help="The private key. The public one is KEY.pub.")
    ],
    format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="The format of both files.")
    ] = "pkcs8",
    force: Force = False,
) -> None:
    """Write an Ed25519 key pair. Only you can read the private key."""
    from fieldwarp.ed25519._files import write_pair

    if output == "-":
        raise ValueError("a pair is two files; name the private one with -o")
    write_pair(output, os.urandom(32), format, None, force)
