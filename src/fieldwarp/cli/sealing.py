"""`fieldwarp seal`, `unseal`, `check` and `repair`."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fieldwarp._io.inputs import input_label, input_size, open_input, require_one_pipe
from fieldwarp._io.keys import read_secret
from fieldwarp._io.outputs import open_output, require_other_than
from fieldwarp.cli.endings import printable, tell
from fieldwarp.cli.options import Force, Json, device_option
from fieldwarp.cli.progress import counted, reported_progress

if TYPE_CHECKING:
    from fieldwarp.sealed import Report

_STATUS = {"whole": 0, "repairable": 3, "lost": 4}

Device = Annotated[str, device_option("Where to compute. auto is the CPU, which outruns a disk.")]
Folders = Annotated[
    list[str], typer.Argument(metavar="DIR...", help="The folders with the shards, or the shards.")
]
KeyFile = Annotated[
    str | None,
    typer.Option("--key", metavar="KEY", help="A file with 32 bytes from 'keygen secret'."),
]
Signer = Annotated[
    str, typer.Option("--signer", metavar="KEY.pub", help="The public key that you trust.")
]
SetId = Annotated[
    str | None, typer.Option("--set-id", metavar="ID", help="Take this set, and no other.")
]


def seal(
    source: Annotated[str, typer.Argument(metavar="IN", help="A file, or - for standard input.")],
    folders: Annotated[
        list[str],
        typer.Option("-o", metavar="DIR", help="A folder. Several get the shards in turn."),
    ],
    signing_key: Annotated[
        str, typer.Option("--signing-key", metavar="KEY", help="A key from 'keygen signing'.")
    ],
    key: KeyFile = None,
    shards: Annotated[
        str, typer.Option("--shards", metavar="K+M", help="Any K of the K+M shards are enough.")
    ] = "10+4",
    device: Device = "auto",
    force: Annotated[
        bool, typer.Option("--force", help="Replace the sets in the folders.")
    ] = False,
) -> None:
    """Sign a file, encrypt it if given a key, and split it into shards. Prints the set's id."""
    from fieldwarp import sealed

    if "-" in folders:
        raise ValueError("shards are files, and cannot go to standard output; name a folder")
    require_one_pipe(source, key or "")
    options: dict[str, Any] = {"key": _secret(key), "shards": shards, "overwrite": force}
    with open_input(source) as stream, counted("sealing", stream, input_size(source)) as counting:
        set_id = sealed.seal(counting, folders, signing_key=signing_key, device=device, **options)
    typer.echo(set_id)


def unseal(
    folders: Folders,
    output: Annotated[
        str, typer.Option("-o", metavar="OUT", help="A file, or - for standard output.")
    ],
    signer: Signer,
    key: KeyFile = None,
    set_id: SetId = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Verify shards, and write the original file, restored and decrypted."""
    from fieldwarp import sealed
    from fieldwarp.aes import InvalidTag
    from fieldwarp.sealed._finding import find
    from fieldwarp.sealed._reading import require_no_shard

    require_other_than(output, key or "-", signer)
    if force and input_size(output) is not None:
        require_no_shard(output, find(folders, signer, set_id))
    options: dict[str, Any] = {"key": _secret(key), "set_id": set_id, "device": device}
    with (
        _telling_of_damage(),
        open_output(output, force=force, binary=True) as target,
        reported_progress("unsealing"),
    ):
        try:
            sealed.unseal(folders, target, signer=signer, **options)  # type: ignore[arg-type]
        except InvalidTag as error:
            raise ValueError(str(error)) from None


def check(
    folders: Folders,
    signer: Signer,
    set_id: SetId = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Show which blocks are bad. The status is 0 if whole, 3 if repairable and 4 if lost."""
    from fieldwarp import sealed

    with _lost_has_its_status(), reported_progress("checking"):
        report = sealed.check(folders, signer=signer, set_id=set_id, device=device)
    if as_json:
        typer.echo(json.dumps({"state": report.state, **asdict(report)}, indent=2, default=str))
    else:
        typer.echo("\n".join(map(printable, _lines(report))))
    raise typer.Exit(_STATUS[report.state])


def repair(folders: Folders, signer: Signer, set_id: SetId = None, device: Device = "auto") -> None:
    """Write damaged and missing shards anew, and print their names. It needs no secret."""
    from fieldwarp import sealed

    with _lost_has_its_status(), reported_progress("repairing"):
        written = sealed.repair(folders, signer=signer, set_id=set_id, device=device)
    for path in written:
        typer.echo(printable(str(path)))


def _secret(name: str | None) -> bytes | None:
    key = None if name is None else read_secret(name)
    if name and key and len(key) != 32:
        raise ValueError(f"{input_label(name)}: the key must be 32 bytes, not {len(key)}")
    return key


@contextmanager
def _telling_of_damage() -> Iterator[None]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for warning in caught:
        tell(f"restored, but {warning.message}")


@contextmanager
def _lost_has_its_status() -> Iterator[None]:
    from fieldwarp.sealed import Lost

    try:
        yield
    except Lost as error:
        tell(str(error))
        raise typer.Exit(_STATUS["lost"]) from None


def _lines(report: "Report") -> Iterator[str]:
    secrecy = "encrypted" if report.encrypted else "signed only"
    yield (
        f"set {report.set_id}: {report.size:,} bytes, {secrecy},"
        f" {report.data_shards}+{report.parity_shards} shards of {report.stripes} blocks"
    )
    for shard in report.shards:
        faults = [f"bad blocks {_ranges(shard.bad_blocks)}"] * bool(shard.bad_blocks)
        faults += ["bad header, manifest or length"] * shard.bad_frame
        state = f"{shard.path}: {'; '.join(faults) or 'good'}" if shard.path else "missing"
        yield f"{shard.number:5}  {state}"
    for path in report.ignored:
        yield f"{'':7}{path}: not of this set"
    if report.margin < 0:
        yield f"lost: the worst stripe has {-report.margin} too few good blocks"
    else:
        yield f"{report.state}: every stripe can lose {report.margin} more"


def _ranges(numbers: tuple[int, ...]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0]))
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
