"""The options that several commands share."""

from typing import Annotated, Any

import typer


def _available(name: str) -> str:
    from fieldwarp._backends import choose_device

    choose_device(name)
    return name


def device_option(meaning: str) -> Any:
    return typer.Option("--device", metavar="auto|cpu|cuda[:N]", callback=_available, help=meaning)


Device = Annotated[
    str, device_option("Where to compute. auto takes a GPU only where that is faster.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
