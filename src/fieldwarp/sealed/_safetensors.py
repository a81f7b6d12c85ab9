"""The header of a safetensors file. Its library reads and writes only whole files on the host."""

import json
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Dtype(NamedTuple):
    #: This is what the frameworks call it, or None if they cannot hold it as it is stored.
    name: str | None
    bits: int


#: The keys are the names that a header uses. Elements of less than a byte are packed.
DTYPES = {
    "BOOL": Dtype("bool", 8),
    **{f"U{bits}": Dtype(f"uint{bits}", bits) for bits in (8, 16, 32, 64)},
    **{f"I{bits}": Dtype(f"int{bits}", bits) for bits in (8, 16, 32, 64)},
    **{f"F{bits}": Dtype(f"float{bits}", bits) for bits in (16, 32, 64)},
    "BF16": Dtype("bfloat16", 16),
    "F8_E4M3": Dtype("float8_e4m3fn", 8),
    "F8_E5M2": Dtype("float8_e5m2", 8),
    "F8_E4M3FNUZ": Dtype("float8_e4m3fnuz", 8),
    "F8_E5M2FNUZ": Dtype("float8_e5m2fnuz", 8),
    "F8_E8M0": Dtype("float8_e8m0fnu", 8),
    "F6_E2M3": Dtype(None, 6),
    "F6_E3M2": Dtype(None, 6),
    "F4": Dtype("float4_e2m1fn_x2", 4),
    "C64": Dtype("complex64", 64),
}
METADATA = "__metadata__"
# The format lets no two names share bytes, so this entry of the metadata holds the further names.
_TIES = "fieldwarp.tied"
_LONGEST_HEADER = 100_000_000


class Entry(NamedTuple):
    """What a header says of one tensor."""

    #: This is a key of DTYPES.
    dtype: str
    shape: tuple[int, ...]
    #: This is the offset of the tensor's bytes in the set's content.
    start: int = 0

    @property
    def bits(self) -> int:
        return DTYPES[self.dtype].bits

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.bits // 8

    @property
    def stop(self) -> int:
        return self.start + self.size


def header_for(
    entries: Mapping[str, Entry], metadata: Mapping[str, str] | None, ties: Mapping[str, str]
) -> bytes:
    """Return the header for tensors that follow it in this order. `ties` has their other names."""
    if _TIES in (metadata or {}):
        raise ValueError(f"the metadata cannot have the key {_TIES}, which lists tied tensors")
    if ties:
        metadata = {**(metadata or {}), _TIES: json.dumps(ties)}
    fields: dict[str, object] = {} if metadata is None else {METADATA: dict(metadata)}
    end = 0
    for name, entry in entries.items():
        offsets = [end, end := end + entry.size]
        fields[name] = {"dtype": entry.dtype, "shape": entry.shape, "data_offsets": offsets}
    text = json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _LONGEST_HEADER:
        raise ValueError(f"the names and metadata take more than {_LONGEST_HEADER:,} bytes")
    return len(text).to_bytes(8, "little") + text


def parse(
    read: Callable[[int, int], bytes], start: int, stop: int, label: str
) -> tuple[dict[str, Entry], dict[str, str]]:
    """Return the tensors in order, and the metadata, of the file in this range of `read`."""
    end = start + 8 + int.from_bytes(read(start, min(start + 8, stop)), "little")
    if end > min(stop, start + 8 + _LONGEST_HEADER):
        raise ValueError(f"{label} is not a safetensors file; `unseal` gives it as it is")
    text, base = read(start + 8, end), end
    try:
        fields, entries = json.loads(text), {}
        metadata = dict(fields.pop(METADATA, None) or {})
        for name, field in sorted(fields.items(), key=lambda item: item[1]["data_offsets"]):
            if field["dtype"] not in DTYPES:
                raise ValueError(f"{name} has the unknown dtype {field['dtype']}")
            entry = entries[name] = Entry(field["dtype"], shape := tuple(field["shape"]), end)
            is_shape = len(shape) <= 64 and all(type(n) is int and n >= 0 for n in shape)
            is_whole, at = is_shape and not math.prod(shape) * entry.bits % 8, end - base
            if not is_whole or field["data_offsets"] != [at, at + entry.size]:
                raise ValueError(f"the shape or the offsets of {name} are wrong")
            end += entry.size
        if end != stop:
            raise ValueError("its tensors do not fill it")
        # Another program may have rewritten the file, and kept its metadata.
        for name, owner in json.loads(metadata.pop(_TIES, "{}")).items():
            if owner in entries:
                entries.setdefault(name, entries[owner])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"{label} is not a valid safetensors file: {error}") from None
    return dict(sorted(entries.items(), key=lambda item: item[1].start)), metadata
