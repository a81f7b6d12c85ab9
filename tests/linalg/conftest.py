import pytest

from fieldwarp import _backends


@pytest.fixture
def width(F, device, monkeypatch):
    """Makes panels tiny."""
    width, kernels = 8 if F.order == 2 else 3, F._kernels(_backends.choose_device(device))
    sizes = {
        "panel_width": width,
        "panel_height": width + 1,
        "most_panel_height": width + 3,
        "block_width": 4 * width,
        "small_bytes": 0,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(kernels, name, size)
    monkeypatch.setattr(kernels, "takes_stack", lambda count, rows, *_: count > 1 or rows <= width)
    if kernels.dense:
        monkeypatch.setattr(kernels.dense, "width", 4 * width)
        monkeypatch.setattr(kernels, "most_bytes_aside", 2000)
        monkeypatch.setattr(kernels, "row_alignment", 4)
    return width


@pytest.fixture(params=["one kernel", "blocked"])
def either_way(request, F, device, monkeypatch):
    """Also with no matrix small enough for the kernels of stacks, and with tiny panels."""
    if request.param == "blocked":
        request.getfixturevalue("width")
        kernels = F._kernels(_backends.choose_device(device))
        monkeypatch.setattr(kernels, "takes_stack", lambda *sizes: False)
