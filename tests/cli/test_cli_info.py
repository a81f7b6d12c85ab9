import json
from importlib.metadata import version
from types import SimpleNamespace

from fieldwarp import DeviceError, _backends


def test_version(cli):
    assert cli.ok("--version").decode() == f"fieldwarp {version('fieldwarp')}\n"


def test_every_device_is_listed(cli, monkeypatch):
    card = SimpleNamespace(name="cuda:0", description="a [card]", variants={"product": "portable"})
    monkeypatch.setattr(_backends, "gpus", lambda: [card])
    _, cpu, gpu = cli.ok("info").decode().splitlines()
    assert cpu.startswith(f"cpu     {_backends.CPU.description}")
    assert gpu == "cuda:0  a [card] (product: portable)"
    report = json.loads(cli.ok("info --json"))
    assert report["version"] == version("fieldwarp")
    assert report["devices"][1:] == [vars(card)]
    assert report["gpu_error"] is None


def test_no_gpu_is_explained_and_is_no_failure(cli, monkeypatch):
    advice = "CuPy is missing; pip install 'fieldwarp[cuda13]'"

    def no_gpus():
        raise DeviceError(advice)

    monkeypatch.setattr(_backends, "gpus", no_gpus)
    assert advice in cli.ok("info").decode()
    report = json.loads(cli.ok("info --json"))
    assert [device["name"] for device in report["devices"]] == ["cpu"]
    assert report["gpu_error"] == advice
