from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Ints = NDArray[np.int32]
_Words = NDArray[np.integer]
_Indices = NDArray[np.intp]
_Messages = tuple[_Bytes, NDArray[np.int64] | None]
_Reals = NDArray[np.float32] | NDArray[np.float64]

CURVE_WINDOW_BITS: int
LIMB_BITS: int
MATRIX_BYTES: int
CANTOR_BASIS: list[int]
LEOPARD_ROOT: int
U_SQUARED_POWER: int

class Update(Enum):
    SET = 0
    ADD = 1
    SUBTRACT = 2

class Family(Enum):
    GF2 = 0
    GF2M = 1
    SHORT_GFP = 2
    LONG_GFP = 3
    GF2W = 4
    GFP64 = 5
    GFPM = 6

class Kernels:
    def __init__(
        self,
        family: Family,
        order: int,
        polynomial: int,
        generator: int,
        formula: NDArray[np.int64],
        instruction_set: str,
        /,
    ) -> None: ...
    def product(self, c: _Words, a: _Words, b: _Words, update: Update) -> None: ...
    def product_in_parts(
        self,
        c: _Words,
        a: _Words,
        b: _Words,
        update: Update,
        by_rows: bool,
        share: int,
        threads: int,
    ) -> None: ...
    def reduce_block(
        self,
        panel: _Words,
        chosen: _Indices,
        rows: _Indices,
        columns: _Indices,
        leading: _Words,
        matrices: _Words,
    ) -> int: ...
    def reduce_each(
        self, out: _Words, pivots: _Ints | None, a: _Words, orders: _Ints | None
    ) -> None: ...
    def factor(self, lower: _Words, upper: _Words, order: _Words, a: _Words) -> int: ...
    def measure_each(self, ranks: _Ints, determinants: _Words, a: _Words) -> None: ...
    def solve_each(
        self,
        x: _Words,
        solved: NDArray[np.bool],
        ranks: _Ints,
        a: _Words,
        b: _Words | None,
        orders: _Ints | None,
    ) -> None: ...
    def elementwise(
        self, operation: int, out: _Words | NDArray[np.bool], a: _Words, b: _Words
    ) -> None: ...
    def elementwise_by_rows(self, operation: int, out: _Words, a: _Words, b: _Words) -> None: ...
    def power(self, out: _Words, bases: _Words, exponents: NDArray[np.uint64]) -> None: ...
    def fold(self, how: int, out: _Words, matrices: _Words) -> None: ...
    def sum_rows(self, out: _Words, matrix: _Words) -> None: ...
    def weigh_rows(self, out: NDArray[np.int64], matrix: _Words) -> None: ...
    def weigh_columns(self, out: NDArray[np.int64], matrices: _Words) -> None: ...
    def spread(self, out: _Reals, matrix: _Ints, left: bool) -> None: ...
    def gather(self, c: _Ints, sums: _Reals, update: Update) -> None: ...
    @property
    def has_probe(self) -> bool: ...
    def probe(self, repeats: int) -> int: ...
    def copy_rows(
        self,
        out: _Words,
        targets: NDArray[np.intp] | None,
        matrix: _Words,
        sources: NDArray[np.intp] | None,
        threads: int,
    ) -> None: ...
    def take_columns(self, out: _Words, matrix: _Words, columns: _Indices) -> None: ...
    def leading_columns(self, columns: _Indices, matrix: _Words) -> None: ...
    def leading_zero_words(self, matrix: _Words) -> int: ...

class AesKernels:
    def __init__(self, instruction_set: str, /) -> None: ...
    def gcm(
        self,
        out: _Messages,
        data: _Messages,
        keys: _Messages,
        nonces: _Messages,
        associated: _Messages,
        verdicts: _Bytes | None,
        in_place: bool,
    ) -> None: ...
    def gcm_part(
        self,
        out: _Messages,
        data: _Messages,
        key: _Messages,
        nonce: _Messages,
        associated: _Messages,
        tag: _Bytes,
        decrypt: bool,
    ) -> None: ...
    def cbc(
        self, out: _Messages, data: _Messages, keys: _Messages, ivs: _Messages, decrypt: bool
    ) -> None: ...
    def gcm_one(
        self, out: Any, data: Any, associated: Any, key: bytes, nonce: bytes, decrypt: bool, /
    ) -> bool: ...
    def cbc_one(self, out: Any, data: Any, key: bytes, iv: bytes, decrypt: bool, /) -> None: ...
    def ecb(self, out: Any, data: Any, key: bytes, decrypt: bool, /) -> None: ...
    def ctr(self, out: Any, data: Any, key: bytes, first: bytes, skip: int, /) -> None: ...
    def xts(
        self, out: Any, data: Any, key: bytes, first: bytes, sector_size: int, decrypt: bool, /
    ) -> None: ...

class Layout(Enum):
    NONE = 0
    BYTES = 1
    FLAT = 2
    ROWS = 3
    HELD_ROWS = 4
    SHARDS = 5

class ShardRecipe:
    def __init__(
        self, name: str, sources: int, targets: int, sums: _Ints, addends: _Ints, copies: _Ints, /
    ) -> None: ...
    def use_weights(self, weights: _Bytes, /) -> None: ...
    def use_transform(
        self,
        is_wide: bool,
        levels: int,
        sources: Any,
        targets: Any,
        twiddles: _Words,
        slopes: _Words,
        couplings: _Words,
        /,
    ) -> None: ...
    def job(self, targets: Any, sources: Any, /) -> ShardJob: ...

class ShardJob:
    @property
    def shape(self) -> tuple[int, int]: ...
    def run(self, top: int, bottom: int, left: int, right: int, /) -> None: ...

class Switch:
    def __init__(self, variable: str, choose: Any, /) -> None: ...
    def choose(self, owner: Any, /) -> Any: ...

class Entry:
    longest: int
    def __init__(self, operation: Any, spans: type, call_on: Any, /) -> None: ...
    def run(self, operands: Any, out: Any, device: str | None, options: Any) -> Any: ...

def transpose_bits(out: _Bytes, matrices: _Bytes, instruction_set: str) -> None: ...
def instruction_sets() -> list[str]: ...
def aes_instruction_sets() -> list[str]: ...
def curve_instruction_sets() -> list[str]: ...
def aes_schedule_for_gpu(schedule: NDArray[np.uint32], key: bytes, decrypt: bool) -> None: ...
def ghash_times_power(out: _Bytes, a: _Bytes, base: _Bytes, exponent: int) -> None: ...
def random_words(
    out: _Bytes, start: int, key: tuple[int, int], bound: int, word_bytes: int
) -> None: ...
def uniform_integers(out: _Bytes, draws: _Bytes, width: int, low: int, most: int) -> None: ...
def find_repeat(
    table: NDArray[np.uint64],
    nonces: _Messages,
    labels: _Messages,
    seed: int,
    start: int,
    stop: int,
) -> None: ...
def run_curve(
    instruction_set: str,
    name: str,
    count: int,
    out: _Messages,
    inputs: list[_Messages],
    option: int,
) -> None: ...
def field_multiplication_probe(instruction_set: str, count: int, /) -> int: ...

class Decoder:
    def __init__(self, *tables: Any) -> None: ...
    def decode(
        self,
        instruction_set: str,
        answers: _Bytes,
        syndromes: _Bytes,
        threads: int,
        seconds: float,
        /,
    ) -> None: ...

def binary_trials(
    instruction_set: str,
    weights: NDArray[np.uint16],
    start: NDArray[np.uint32],
    vectors: int,
    check_words: int,
    seed: int,
    first: int,
    ceiling: int,
) -> None: ...
def lightest_candidates(
    instruction_set: str,
    out: NDArray[np.int32],
    tableaux: NDArray[np.uint32],
    vectors: int,
    check_words: int,
    products: NDArray[np.uint8] | None,
    ceiling: int,
) -> None: ...
def run_on_team(job: Callable[[int], object], parts: int, threads: int) -> None: ...
def launch(
    function: int,
    kernel: int,
    blocks: int,
    threads: int,
    shared_bytes: int,
    stream: int,
    arguments: tuple[int | bytes, ...],
    /,
) -> int: ...
def upload_from_files(
    jobs: list[tuple[int, int, int, int]],
    pinned: _Bytes,
    streams: list[int],
    functions: tuple[int, int],
) -> list[bool]: ...
def getenv(name: str, /) -> str | None: ...
def define_attribute(cls: type, name: str, getter: Callable[[Any], Any], /) -> None: ...
def unfilled_bytes(size: int) -> tuple[bytes, Any]: ...
