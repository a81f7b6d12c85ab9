"""The benchmark. Each part is a module whose `rows` times its public calls and checks them."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Device
from fieldwarp._backends.threads import thread_count
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row


def run(
    parts: Sequence[str], devices: Sequence[Device], *, quick: bool, seed: int
) -> Iterator[Row]:
    """Yield each device's rows. The CPU is timed on one thread, as its peers are, and on all."""
    for device in devices:
        for threads in sorted({1, thread_count()}) if device is CPU else [thread_count()]:
            with Rig(device, quick, threads, seed).running() as rig:
                for part in parts:
                    yield from import_module(f"{__name__}.{part}").rows(rig)
