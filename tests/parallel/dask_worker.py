"""A Dask worker on loopback: `dask_worker.py SCHEDULER [module:function]`.

The process is killed as soon as a call of that function has returned.
"""

import asyncio
import importlib
import os
import signal
import sys

import distributed


def die_after(module, name):
    function = getattr(module, name)

    def last(*arguments, **options):
        function(*arguments, **options)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(module, name, last)


async def serve(scheduler):
    options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": None}
    async with distributed.Worker(scheduler, nthreads=1, death_timeout=20, **options) as worker:
        await worker.finished()


if __name__ == "__main__":
    distributed.utils._get_ip = lambda *_, **__: "127.0.0.1"
    for module, name in (each.split(":") for each in sys.argv[2:]):
        die_after(importlib.import_module(module), name)
    asyncio.run(serve(sys.argv[1]))
