"""A GPU with every family of kernels, apart from the library that drives it."""

from functools import cache

from fieldwarp._backends.cuda import blake3
from fieldwarp._backends.cuda.aes import CudaAes
from fieldwarp._backends.cuda.codes.decoder import CudaDecoder
from fieldwarp._backends.cuda.codes.distance import CudaDistance
from fieldwarp._backends.cuda.curve import CudaCurve
from fieldwarp._backends.cuda.erasure import CudaShards
from fieldwarp._backends.cuda.linalg import copies, random
from fieldwarp._backends.cuda.linalg.field import CudaField
from fieldwarp._backends.cuda.linalg.product import product_variant
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.decoder import Model
from fieldwarp._backends.protocols.linalg import FieldSpec
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._forks import cached_property


class CudaDevice(Gpu):
    def __init__(self) -> None:
        self._fields = cache(self._new_field)

    def _new_field(self, spec: FieldSpec) -> CudaField:
        with self.lasting():
            return CudaField(self, spec)

    @property
    def variants(self) -> dict[str, str]:
        return {"product": product_variant(self)}

    @cached_property
    def aes(self) -> CudaAes:
        return CudaAes(self)

    @cached_property
    def curve(self) -> CudaCurve:
        return CudaCurve(self)

    @cached_property
    def distance(self) -> CudaDistance:
        return CudaDistance(self)

    @cached_property
    def shards(self) -> CudaShards:
        return CudaShards(self, self.field)

    def blake3(self, out: Spans, messages: Spans) -> None:
        blake3.launch(self, out, messages)

    def copy(self, target: Array, source: Array) -> None:
        copies.copy(self, target, source)

    def decoder(self, model: Model) -> CudaDecoder:
        return CudaDecoder(self, model)

    def fill_random(self, out: Array, key: tuple[int, int], bound: int) -> None:
        random.fill(self, out, key, bound)

    def field(self, spec: FieldSpec) -> CudaField:
        return self._fields(spec)
