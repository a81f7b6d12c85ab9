import fcntl
import gc
import importlib
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from emulator import EmulatedGpu
from oracles import Reference

from fieldwarp import GF, DeviceError, _backends, _native
from fieldwarp._backends import costs
from fieldwarp._backends.cpu import aes as cpu_aes
from fieldwarp._backends.cuda import cupy_gpu
from fieldwarp._backends.cuda.runtime import pipeline
from fieldwarp._backends.protocols import Transfer
from fieldwarp.aes import _cbc, _gcm_operations

# A run in the background starts with Ctrl-C ignored, and would pass that on to its processes.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

pytest_plugins = ["commands", "libraries"]

DEVICES = ["cpu", "emulated", "cuda"]
GPU_PRODUCTS = ["wgmma", "mma", "portable"]


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        action="append",
        default=[],
        choices=["gpu", "tools"],
        help="fail, instead of skipping, without a GPU, or without a program or package",
    )
    parser.addoption(
        "--every-card",
        action="store_true",
        help="compile each kernel for every architecture that launches it, not only for one",
    )


@pytest.fixture(scope="session")
def missing(pytestconfig):
    def report(what, reason):
        (pytest.fail if what in pytestconfig.getoption("require") else pytest.skip)(reason)

    return report


@pytest.fixture(scope="session")
def program(missing):
    """Finds a system program."""
    return lambda name: shutil.which(name) or missing("tools", f"{name} is not installed")


@pytest.fixture(scope="session")
def package(missing):
    """Imports an optional package."""

    def load(name):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError:
            return missing("tools", f"{name} is not installed")

    return load


@pytest.fixture(scope="module")
def child():
    """A process for work under `capped.quickly`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="session")
def gpu(missing):
    """The real GPU."""
    try:
        return _backends.gpu()
    except DeviceError:
        return missing("gpu", "no GPU; `fieldwarp info` says why")


@pytest.fixture
def reserve(gpu, pytestconfig):
    """Asks for so many bytes of the card. Workers share the card, so such tests take turns."""
    with (pytestconfig.cache.mkdir("locks") / "card").open("w") as lock:

        def wait_for(size):
            if gpu.memory_bytes < size:
                pytest.skip("the card is too small")
            fcntl.flock(lock, fcntl.LOCK_EX)

        yield wait_for
        gc.collect()
        gpu.xp.get_default_memory_pool().free_all_blocks()


@pytest.fixture(scope="session")
def emulator(pytestconfig, program):
    program(os.environ.get("CXX", "c++"))
    return EmulatedGpu(pytestconfig.cache.mkdir("emulator"))


@pytest.fixture
def emulated_gpu(emulator, monkeypatch):
    """Makes "cuda" mean the emulator."""
    monkeypatch.setattr(_backends.streams, "open_gpus", {0: emulator})
    monkeypatch.setattr(cupy_gpu, "count", lambda: 1)
    monkeypatch.setattr(cupy_gpu, "current_index", lambda: 0)
    return emulator


def use(request, device, variable=None, variant=None):
    if device != "cpu":
        request.getfixturevalue("gpu" if device == "cuda" else "emulated_gpu")
    name = "cpu" if device == "cpu" else "cuda"
    if variant:
        request.getfixturevalue("monkeypatch").setenv(variable, variant)
        try:
            assert variant in _backends.choose_device(name).variants.values()
        except DeviceError as error:
            pytest.skip(str(error))
    return name


@pytest.fixture(params=DEVICES)
def device(request):
    """A `device` argument, for each device."""
    return use(request, request.param)


@pytest.fixture(
    params=[
        *(f"cpu {name}" for name in _native.instruction_sets()),
        *(f"{gpu} {name}" for gpu in DEVICES[1:] for name in GPU_PRODUCTS),
    ]
)
def product_device(request):
    """As `device`, with each product kernel forced."""
    device, variant = request.param.split()
    variable = "FIELDWARP_CPU_PRODUCT" if device == "cpu" else "FIELDWARP_CUDA_PRODUCT"
    return use(request, device, variable, variant)


class Route(NamedTuple):
    """Where a test keeps its arrays, and the `device` argument that it passes."""

    xp: Any
    device: str

    def put(self, data):
        """A new array, from bytes or from NumPy's."""
        return self.xp.array(np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data)

    def get(self, array):
        return array if self.xp is np else array.get()

    def bytes(self, array):
        return self.get(array).tobytes()


@pytest.fixture(
    params=[
        *(f"cpu {name}" for name in cpu_aes.VARIANTS),
        *(f"{gpu} {data}" for gpu in DEVICES[1:] for data in ("pipelined", "resident")),
    ]
)
def route(request, route_of):
    """Each AES kernel of the CPU, and each GPU with the data on the host and on the card."""
    return route_of(request.param)


@pytest.fixture
def route_of(request, monkeypatch):
    return partial(_route, request, monkeypatch)


def _route(request, monkeypatch, label):
    device, _, how = label.partition(" ")
    name = use(request, device, "FIELDWARP_CPU_AES", how if device == "cpu" else None)
    if label == "emulated resident":
        # The emulator reaches the host's memory, at any alignment and in place.
        def at_once(job, size, **_):
            job(Transfer(), slice(0, size))

        monkeypatch.setattr(_backends.gpu(), "in_pieces", at_once)
    return Route(_backends.gpu().xp if label == "cuda resident" else np, name)


@pytest.fixture(params=["whole", "in small parts"])
def each_partition(request, monkeypatch):
    """Also with limits so low that a few kilobytes go over several threads, lanes and parts."""
    if request.param == "whole":
        return
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    monkeypatch.setattr(_native.Entry, "longest", 0)
    monkeypatch.setattr(costs, "LEAST_SHARE", 1e-7)
    monkeypatch.setattr(costs, "LEAST_TEAM_SHARE", 1e-8)
    monkeypatch.setattr(pipeline, "_WANTED_PIECES", 5)
    monkeypatch.setattr(pipeline, "_SHORTEST_PIECE", 3000)
    monkeypatch.setattr(_gcm_operations, "_LONG", 20_000)
    for name, value in {"_LONG": 20_000, "_PART": 1024, "_MOST_ON_CARD": 20_000}.items():
        monkeypatch.setattr(_cbc, name, value)


@pytest.fixture(params=GPU_PRODUCTS)
def each_product(request):
    """The real GPU, with each product kernel forced."""
    use(request, "cuda", "FIELDWARP_CUDA_PRODUCT", request.param)


@pytest.fixture(params=[2, 16, 256, 65521, 2**31 - 1], ids="GF({})".format)
def F(request):
    """A field of each kind of kernel."""
    return GF(request.param)


@pytest.fixture
def reference(F):
    return Reference(F)


@pytest.fixture
def rng():
    return np.random.default_rng(25519)
