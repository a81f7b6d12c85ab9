"""Choosing a device, and what is said when CUDA or a part of it is missing."""

import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import fieldwarp as fw
from fieldwarp import _backends
from fieldwarp._backends.cuda import cupy_gpu

F = fw.GF(256)

ASK_FOR_CUDA = """
import fieldwarp as fw
assert fw.aes.ctr(bytes(16), bytes(16), b"", device="auto") == b""
assert fw.GF(256).zeros((9000, 9000), device="auto").device == "cpu"
try:
    fw.aes.ctr(bytes(16), bytes(16), b"", device="cuda")
except fw.DeviceError as error:
    print(error)
"""


def python(source, **environment):
    command = [sys.executable, "-c", source]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_without_cupy_the_cpu_works_and_cuda_says_what_to_install():
    message = python("import sys; sys.modules['cupy'] = None" + ASK_FOR_CUDA)
    assert "needs CuPy" in message
    assert "pip install '.[cuda13]'" in message


def test_without_cuda_bindings_the_cpu_works_and_cuda_says_what_to_install(package):
    package("cupy")
    message = python("import sys; sys.modules['cuda.bindings'] = None" + ASK_FOR_CUDA)
    assert "needs cuda-bindings" in message
    assert "pip install '.[cuda13]'" in message


def test_without_a_card_the_cpu_works_and_cuda_says_what_is_missing(package):
    package("cupy")
    message = python(ASK_FOR_CUDA, CUDA_VISIBLE_DEVICES="")
    assert "found no GPU" in message
    assert "driver" in message


def test_the_package_and_its_command_load_no_array_library():
    loaded = python("import fieldwarp.cli, sys; print(*sys.modules)").split()
    assert not {"numpy", "cupy", "torch", "jax", "cryptography", "distributed"} & set(loaded)


def test_every_public_name_loads():
    assert all(getattr(fw, name) for name in dir(fw))
    assert not hasattr(fw, "rsa")


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cpu:0", ""])
def test_unknown_names(name):
    with pytest.raises(ValueError, match="unknown device"):
        F.zeros(1, device=name)


def test_a_card_that_is_not_there(gpu):
    with pytest.raises(fw.DeviceError, match="there is no cuda:99"):
        F.zeros(1, device="cuda:99")


def test_auto_takes_the_gpu_for_large_work_only(emulated_gpu):
    assert F.zeros((8, 8), device="auto").device == "cpu"
    assert F.zeros((4096, 4096), device="auto").device == "cuda:0"
    assert F.zeros((8, 8), device="cuda").to("auto").device == "cuda:0"


def test_a_card_that_is_too_old_hides_no_other(emulated_gpu, monkeypatch):
    monkeypatch.setattr(cupy_gpu, "count", lambda: 2)
    monkeypatch.setattr(cupy_gpu, "CupyGpu", Mock(side_effect=fw.DeviceError("it is too old")))
    assert _backends.gpus() == [emulated_gpu]
    _backends.streams.open_gpus.clear()
    with pytest.raises(fw.DeviceError, match="too old"):
        _backends.gpus()


def test_an_unknown_variant(monkeypatch):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", "mmx")
    with pytest.raises(fw.DeviceError, match=r"FIELDWARP_CPU_PRODUCT is 'mmx'.*portable"):
        F.identity(2) @ F.identity(2)


def test_a_card_before_hopper_gets_the_kernels_that_it_has(emulated_gpu, monkeypatch):
    older = type(emulated_gpu)(None)
    older.architecture = 75
    assert older.variants == {"product": "portable"}
    assert emulated_gpu.variants == {"product": "wgmma"}
    monkeypatch.setattr(_backends.streams, "open_gpus", {0: older})
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", "wgmma")
    with pytest.raises(fw.DeviceError, match="this device has portable"):
        F.identity(2, device="cuda") @ F.identity(2, device="cuda")


@pytest.mark.parametrize("setting", ["0", "-1", "many"])
def test_a_bad_thread_count(monkeypatch, setting):
    monkeypatch.setenv("FIELDWARP_THREADS", setting)
    with pytest.raises(ValueError, match="FIELDWARP_THREADS must be a positive integer"):
        fw.aes.ctr(bytes(16), bytes(16), np.zeros(1 << 24, np.uint8))


class TwoCards:
    """A runtime and a driver in which, as in CUDA, making a card current starts a context there."""

    CUDARuntimeError = RuntimeError

    def __init__(self, started):
        self.started, self.current, self.is_bound = {*started}, 0, bool(started)

    def getDevice(self):
        return self.current

    def setDevice(self, index):
        self.started.add(index)
        self.current, self.is_bound = index, True

    def is_started(self, index):
        return index in self.started

    def has_context(self):
        return self.is_bound

    def leave_context(self):
        self.is_bound = False


@pytest.mark.parametrize("started", [set(), {0}])
def test_a_call_on_one_card_starts_no_other_and_leaves_the_current_one(monkeypatch, started):
    cuda = TwoCards(started)
    for name, value in (
        ("driver", cuda),
        ("_CALLER_USES_CUPY", False),
        ("_thread", cupy_gpu._Thread()),
    ):
        monkeypatch.setattr(cupy_gpu, name, value)
    second = Mock(_runtime=cuda, _index=1, is_capturing=lambda: False)
    for _ in range(2):
        with cupy_gpu._Activation(second), cupy_gpu._Activation(second):
            assert cupy_gpu._current(cuda) == 1
        assert (cupy_gpu._current(cuda), cuda.started) == (0, started | {1})
    cuda.setDevice(1)  # The caller chooses that card.
    assert cupy_gpu._current(cuda) == 1
