"""`fieldwarp bench`."""

import json
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from itertools import groupby
from typing import Annotated, Any

import typer

import fieldwarp
from fieldwarp.cli._options import Json, device_option

_GIB = 1 << 30

Part = StrEnum(
    "Part", "aes linalg fields erasure codes ed25519 vanity sealed calls hard sizes shapes"
)


def bench(
    parts: Annotated[
        list[Part] | None,
        typer.Argument(case_sensitive=False, help="What to time; by default, everything."),
    ] = None,
    device: Annotated[
        str, device_option("What to time on. auto is the CPU, and a GPU if there is one.")
    ] = "auto",
    quick: Annotated[
        bool, typer.Option("--quick", help="Tiny sizes: checks an installation, not its speed.")
    ] = False,
    seed: Annotated[
        int, typer.Option(min=0, help="Chooses the inputs, and the shapes of `shapes`.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Time each kernel beside its peers and the machine's limit, and check its results."""
    from fieldwarp import _backends, _bench

    devices = [_backends.choose_device(device)]
    if device == "auto":
        with suppress(_backends.DeviceError):
            devices.append(_backends.gpu())
    descriptions = {each.name: each.description for each in devices}
    rows = _bench.run(parts or list(Part), devices, quick=quick, seed=seed)
    reports = (row.report() for row in rows)
    if as_json:
        whole = {"version": fieldwarp.__version__, "devices": descriptions, "rows": list(reports)}
        typer.echo(json.dumps(whole, indent=2))
        return
    for name, description in descriptions.items():
        typer.echo(f"{name:8}{description}")
    _print_table(reports, 76 if not parts or Part.shapes in parts else 60)


def _print_table(reports: Iterable[dict[str, Any]], work_width: int) -> None:
    """Print each row as soon as it is measured, which is why the column widths are fixed."""
    layout = f"{{:{work_width}}}" + "{:>10} {:9}{:15}{:12}{:36}{:22}{}"
    for device, group in groupby(reports, lambda report: report["device"]):
        typer.echo(
            "\n" + layout.format(device, "figure", "", "bar", "goal", "limit", "GiB", "peers")
        )
        for report in group:
            bar, goal, limit, memory = (report[key] for key in ("bar", "goal", "limit", "memory"))
            cells = (
                report["work"],
                _number(report["figure"]),
                report["unit"],
                f"{_number(bar['figure'])} {_verdict(bar)}" if bar else "",
                _number(goal["figure"]) + " met" * goal["met"] if goal else "",
                f"{_number(limit['figure'])} {limit['name']} ({limit['share']:.0%})",
                f"{memory['peak'] / _GIB:.2f} of {memory['bound'] / _GIB:.2f} {_verdict(memory)}"
                if memory
                else "",
                ", ".join(
                    f"{_number(peer['figure'])} {peer['name']} ({_number(peer['speedup'])}x)"
                    for peer in report["peers"]
                ),
            )
            typer.echo(layout.format(*cells).rstrip())


def _verdict(target: dict[str, Any]) -> str:
    return "met" if target["met"] else "MISSED"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
