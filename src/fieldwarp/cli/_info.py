"""`fieldwarp info`."""

import json

import typer

import fieldwarp
from fieldwarp.cli._options import Json


def info(as_json: Json = False) -> None:
    """Show the version, the devices and the kernels that each uses."""
    from fieldwarp import _backends

    devices, gpu_error = [_backends.CPU], None
    try:
        devices += _backends.gpus()
    except _backends.DeviceError as error:
        gpu_error = str(error)

    if as_json:
        described = [
            {"name": device.name, "description": device.description, "variants": device.variants}
            for device in devices
        ]
        report = {"version": fieldwarp.__version__, "devices": described, "gpu_error": gpu_error}
        typer.echo(json.dumps(report, indent=2))
        return
    typer.echo(f"fieldwarp {fieldwarp.__version__}")
    for device in devices:
        kernels = ", ".join(f"{job}: {kernel}" for job, kernel in device.variants.items())
        typer.echo(f"{device.name:8}{device.description} ({kernels})")
    if gpu_error:
        typer.echo(f"{'cuda':8}{gpu_error}")
