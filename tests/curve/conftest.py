import pytest


@pytest.fixture(params=["cpu", "emulated pipelined", "cuda pipelined", "cuda resident"])
def site(request, site_of):
    return site_of(request.param)
