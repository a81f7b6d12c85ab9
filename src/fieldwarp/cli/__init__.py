"""The `fieldwarp` command. Each command imports what it computes with only once it runs."""

import atexit
import gc
import os
from collections.abc import Sequence
from typing import Annotated

import typer

import fieldwarp
from fieldwarp.cli import _bench, _cipher, _distance, _info, _keygen, _matrix, _sealing, _vanity
from fieldwarp.cli._endings import tidy_endings

__all__ = ["main"]

# Plain help starts faster than Rich's, and Rich's tracebacks could show a key among the locals.
app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(_info.info)
app.command()(_bench.bench)
app.command()(_cipher.encrypt)
app.command()(_cipher.decrypt)
app.command()(_vanity.vanity)
app.command()(_distance.distance)
for command in _sealing.seal, _sealing.unseal, _sealing.reseal, _sealing.check, _sealing.repair:
    app.command()(command)
app.command("list")(_sealing.list_sets)
app.add_typer(_keygen.app, name="keygen")
app.add_typer(_matrix.app, name="matrix")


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
