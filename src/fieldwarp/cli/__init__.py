"""The `fieldwarp` command. Each command imports what it computes with only once it runs."""

import atexit
import gc
import os
from collections.abc import Sequence
from typing import Annotated

import typer

import fieldwarp
from fieldwarp.cli import bench, cipher, info, keygen, matrix, sealing, vanity
from fieldwarp.cli.endings import tidy_endings

# Plain help starts faster than Rich's, and Rich's tracebacks could show a key among the locals.
app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(info.info)
app.command()(bench.bench)
app.command()(cipher.encrypt)
app.command()(cipher.decrypt)
app.command()(vanity.vanity)
for command in sealing.seal, sealing.unseal, sealing.check, sealing.repair:
    app.command()(command)
app.add_typer(keygen.app, name="keygen")
app.add_typer(matrix.app, name="matrix")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fieldwarp {fieldwarp.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """AES, finite-field linear algebra and Ed25519, on NVIDIA GPUs and on the CPU."""


def main(args: Sequence[str] | None = None) -> None:
    """Run a command line, by default the process's own. Ends by raising SystemExit."""
    if args is None:
        # BLAS's own threads would spin as NumPy loads, and our products never use them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        atexit.register(gc.freeze)  # No time is then spent on collecting the modules.
    with tidy_endings():
        app(args, prog_name="fieldwarp")
