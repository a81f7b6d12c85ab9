import pytest

from fieldwarp._backends import CPU
from fieldwarp._backends.cpu import curve

ON_CPU = [f"cpu {name}" for name in curve.VARIANTS]


@pytest.fixture
def route_of(route_of, monkeypatch):
    """On the CPU, a label names a kernel of the curve, which then also makes its own tables."""

    def forced(label):
        if label not in ON_CPU:
            return route_of(label)
        monkeypatch.setenv("FIELDWARP_CPU_CURVE", label.removeprefix("cpu "))
        for table in "_secret_table", "_variable_time_table":
            monkeypatch.delitem(vars(CPU.curve), table, raising=False)
        assert label == f"cpu {CPU.variants['curve']}"
        return route_of("cpu")

    return forced


@pytest.fixture(params=[*ON_CPU, "emulated pipelined", "cuda pipelined", "cuda resident"])
def route(request, route_of):
    return route_of(request.param)


@pytest.fixture(params=[*ON_CPU, "emulated", "cuda"])
def device(request, route_of):
    return route_of(request.param).device
