"""A folder of weights in the shapes of a language model, and the keys that seal it."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fieldwarp import ed25519, sealed
from fieldwarp._bench.rig import Rig
from fieldwarp.sealed import _safetensors

# These are the rows of a layer's tensors, in 64ths of the layer. A norm is a single row.
_LAYER = {"down": 16, "gate": 16, "k": 2, "norm": 0, "o": 6, "q": 6, "up": 16, "v": 2}
_LAYERS, _FILES, _TURNS = 32, 4, 5


class Model:
    """Random weights of about `size` bytes, in several safetensors files in `folder`."""

    def __init__(self, rig: Rig, folder: Path, size: int) -> None:
        self.rig, self.folder, self.files = rig, folder, list[Path]()
        signing_key, key = ed25519.PrivateKeys.generate(1), rig.rng.bytes(32)
        self.writing: dict[str, Any] = {"signing_key": signing_key, "key": key}
        self.reading: dict[str, Any] = {"signer": signing_key.public_keys(), "key": key}
        width = rig.choose(gpu=2048, cpu=2048, quick=16)
        share = size // (_LAYERS * sum(_LAYER.values()) * width * 2)
        #: These are the first and the last bytes of each tensor.
        self._ends: dict[str, bytes] = {}
        folder.mkdir()
        for number, layers in enumerate(np.split(np.arange(_LAYERS), _FILES)):
            shapes = {
                f"layers.{layer}.{name}": (max(rows * share, 1), width)
                for layer in layers
                for name, rows in _LAYER.items()
            }
            self._write(folder / f"model-{number}.safetensors", shapes)
        self.size = sum(file.stat().st_size for file in self.files)

    def _write(self, path: Path, shapes: Mapping[str, tuple[int, int]]) -> None:
        entries = {name: _safetensors.Entry("F16", shapes[name]) for name in sorted(shapes)}
        with path.open("wb") as file:
            file.write(_safetensors.header_for(entries, None, {}))
            for name, entry in entries.items():
                file.write(self.rig.device.download(data := self.rig.random((entry.size,))).data)
                self._ends[name] = self._ends_of(data)
        self.files.append(path)

    def _ends_of(self, tensor: Any) -> bytes:
        flat = self.rig.device.xp.from_dlpack(tensor).reshape(-1).view(np.uint8)
        return b"".join(self.rig.device.download(x).tobytes() for x in (flat[:32], flat[-32:]))

    def seal(self, path: Path | str, **options: Any) -> None:
        sealed.seal(self.folder, path, **self.writing, **options)

    def require(self, tensors: Mapping[str, Any], work: str) -> None:
        self.rig.require({x: self._ends_of(it) for x, it in tensors.items()} == self._ends, work)


def in_turns(rig: Rig, *calls: Callable[[], Any]) -> list[float]:
    """Return the least seconds of each call. They take turns, and so meet the same machine."""

    def seconds(call: Callable[[], Any]) -> float:
        start, result = time.perf_counter(), call()
        rig.device.synchronize()
        end = time.perf_counter()
        del result
        return end - start

    turns = [[*map(seconds, calls)] for _ in range(1 if rig.quick else _TURNS)]
    return [*map(min, zip(*turns, strict=True))]
