"""The sealed commands with `--each`. Each set has a subfolder of its own name in every DIR."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import typer

import fieldwarp
from fieldwarp._files.stores import store_of
from fieldwarp._files.urls import Place, StorageOptions, place_of
from fieldwarp.cli import _cluster
from fieldwarp.cli._endings import cause_of, printable, tell
from fieldwarp.cli._progress import reported_progress
from fieldwarp.cli._set_reports import STATUS, described, verdict


def seal(
    sources: list[str],
    folders: list[str],
    options: dict[str, Any],
    scheduler: str | None,
    device: str,
) -> int:
    """Seal each source, print the ids of the sets, and return the exit status."""
    if "-" in sources:
        raise ValueError("standard input is sealed alone, without --each")
    places = [place_of(folder, options["storage_options"]) for folder in folders]
    names = [place_of(source, options["storage_options"]).name for source in sources]
    if unnamed := [source for source, x in zip(sources, names, strict=True) if x in ("", "..")]:
        raise ValueError(f"{unnamed[0]}: --each names each set after its IN; give its full path")
    paths = _set_paths(places, names)
    with (
        _cluster.workers(scheduler, device) as workers,
        _made(places),
        reported_progress("sealing"),
    ):
        ids = fieldwarp.parallel.seal(sources, paths, return_exceptions=True, **options, **workers)
    for source, outcome in zip(sources, ids, strict=True):
        if isinstance(outcome, Exception):
            tell(f"{source} is not sealed: {cause_of(outcome)}")
        else:
            typer.echo(f"{outcome}\t{printable(source)}")
    return int(any(isinstance(outcome, Exception) for outcome in ids))


def check(
    folders: list[str],
    signers: list[str],
    storage_options: StorageOptions,
    scheduler: str | None,
    device: str,
    as_json: bool,
) -> int:
    """Check each set, print the verdicts, and return the exit status of the worst one."""
    names = _names_within(places := [place_of(folder, storage_options) for folder in folders])
    options: dict[str, Any] = {"signer": signers, "storage_options": storage_options}
    with _cluster.workers(scheduler, device) as workers, reported_progress("checking"):
        outcomes = fieldwarp.parallel.check(
            _set_paths(places, names), return_exceptions=True, **options, **workers
        )
    reports = dict(zip(names, map(described, outcomes), strict=True))
    if as_json:
        typer.echo(json.dumps(reports, indent=2, default=str))
    else:
        for name, report in reports.items():
            typer.echo(printable(f"{name}: {verdict(report, len(folders) > 1)}"))
    states = {report["state"] for report in reports.values()}
    return next(status for state, status in STATUS.items() if state in states)


def repair(folders: list[str], options: dict[str, Any]) -> int:
    """Repair each set, print the new files, and return the exit status of the worst failure."""
    places = [place_of(folder, options["storage_options"]) for folder in folders]
    names, states = _names_within(places), {"whole"}
    for name, paths in zip(names, _set_paths(places, names), strict=True):
        try:
            with _made([x for x in paths if x.parent.is_dir()]), reported_progress("repairing"):
                written = fieldwarp.sealed.repair(paths, **options)
        except (OSError, ValueError) as error:
            tell(f"{name} is not repaired: {cause_of(error)}")
            states.add(described(error)["state"])
        else:
            for path in written:
                typer.echo(printable(str(path)))
    return next(status for state, status in STATUS.items() if state in states)


def _set_paths(folders: list[Place], names: list[str]) -> list[list[Place]]:
    return [[folder / name for folder in folders] for name in names]


def _names_within(folders: list[Place]) -> list[str]:
    """Return the names of the sets. Some of the folders, but not all, may be unreadable or gone."""
    names: set[str] = set()
    errors = []
    for folder in folders:
        try:
            names |= {path.name for path in store_of(folder).contents(folder).folders or ()}
        except OSError as error:
            errors.append(error)
    if len(errors) == len(folders):
        raise errors[0]
    if not (names := names - {"lost+found"}):
        raise ValueError(
            f"{', '.join(map(str, folders))}: --each takes each folder in there, but there is none"
        )
    return sorted(names)


@contextmanager
def _made(folders: list[Place]) -> Iterator[None]:
    """Create the missing folders, and afterwards remove those of them that are still empty."""
    new = [path for path in folders if not path.is_dir()]
    try:
        for path in new:
            path.mkdir(exist_ok=True)
        yield
    finally:
        for path in reversed(new):
            with suppress(OSError):
                path.rmdir()
