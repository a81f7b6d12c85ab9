"""Each `Operator` as a custom operator of PyTorch's, in `torch.ops.fieldwarp`.

An operand that is no tensor, such as a key as `bytes`, stays out of the graph. It is kept here
under a random number, which is the operator's last argument.
"""

import secrets
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fieldwarp._backends.protocols import Array
from fieldwarp._calls.operators import (
    KEY_IN_AN_EXPORT,
    OPERATORS,
    Operator,
    is_exporting,
    is_traced,
)
from fieldwarp._untraced import Untraceable, constant, has_operators, is_compiling

_Constants = tuple[tuple[str, Any], ...]
#: Any other annotation is a `Literal` of strings.
_TYPES = {
    Any: "Tensor?",
    list[Any]: "Tensor[]",
    int: "SymInt",
    Sequence[int]: "SymInt[]",
    bool: "bool",
    str | None: "str?",
}
_CLASSES: dict[str, Any] = {"SymInt": (int, torch.SymInt), "bool": bool}

_registering = threading.Lock()
_registered: dict[str, tuple[tuple[str, str], ...]] = {}
_numbers: dict[_Constants, int] = {(): 0}
_constants: dict[int, _Constants] = {0: ()}


@constant
def register(name: str) -> tuple[tuple[str, str], ...]:
    """Define an operator, unless that is done. Return the name and the type of each parameter."""
    with _registering:
        if name not in _registered:
            operator = OPERATORS[name]
            parameters = operator.parameters.items()
            types = tuple((key, _TYPES.get(x, "str")) for key, x in parameters if key != "out")
            _define(operator, name, types, is_captured=operator.is_captured is not False)
            if operator.is_captured is not False:
                _define(operator, f"{name}_uncaptured", types, is_captured=False)
            _registered[name] = types
    return _registered[name]


def _define(
    operator: Operator, name: str, types: Sequence[tuple[str, str]], *, is_captured: bool
) -> None:
    def by_name(values: Sequence[Any]) -> dict[str, Any]:
        if (number := values[-1]) not in _constants:
            raise RuntimeError(f"another process has the operands of {name} that are no tensors")
        return dict(zip((key for key, _ in types), values, strict=False)) | dict(_constants[number])

    def run(*values: Any) -> list[torch.Tensor]:
        return [each.contiguous() for each in operator.run(by_name(values))]

    def outline(*values: Any) -> list[torch.Tensor]:
        arguments = by_name(values)
        leading = _tensors([arguments[key] for key in operator.leading])
        device = next((each.device for each in leading if each.is_cuda), leading[0].device)
        return [
            torch.empty(shape, dtype=getattr(torch, dtype), device=device)
            for shape, dtype in operator.outlines(**arguments)
        ]

    defined = torch.library.custom_op(
        f"fieldwarp::{name}",
        run,
        mutates_args=(),
        schema=f"({''.join(f'{kind} {key}, ' for key, kind in types)}int constants) -> Tensor[]",
        tags=() if is_captured else (torch.Tag.cudagraph_unsafe,),
    )
    defined.register_fake(outline)
    if operator.is_a_check:
        # An effect token would do too, but it hides the tag from Inductor.
        torch.fx.node.has_side_effect(getattr(torch.ops.fieldwarp, name).default)


def call(operator: Operator, arguments: dict[str, Any]) -> Any:
    """Add an operator to the graph that is being traced, and return its results."""
    if not has_operators() or torch.jit.is_tracing():
        raise Untraceable("fieldwarp's calls need torch.compile or torch.export, from version 2.11")
    leading = [arguments[key] for key in operator.leading if type(arguments[key]) is not bytes]
    if not _tensors(leading[:1]):
        raise Untraceable(f"fieldwarp's {operator.name} needs a tensor for {operator.leading[0]}")
    # Such a graph may be stored, so it must hold no key, and need nothing from this process.
    is_exported = is_exporting() or not is_compiling()
    if is_exported and operator.secret and not is_traced(arguments[operator.secret]):
        raise Untraceable(KEY_IN_AN_EXPORT)
    values, constants = [], []
    for key, kind in register(operator.name):
        if _is_constant(value := arguments[key], kind):
            constants.append((key, tuple(value) if type(value) is list else value))
            values.append(0 if kind == "SymInt" else None)
        else:
            values.append(_as_argument(value, key, kind))
    if is_exported and constants:
        raise Untraceable(f"an exported program needs a tensor for {constants[0][0]}")
    name = operator.name
    if operator.is_captured is not False and not _is_captured(
        operator, arguments, values, constants
    ):
        name += "_uncaptured"
    results = getattr(torch.ops.fieldwarp, name).default(*values, _number_of(tuple(constants)))
    if (out := arguments.get("out")) is not None:
        return _filled(out, results, operator)
    return results[0] if len(results) == 1 else tuple(results)


def _is_constant(value: Any, kind: str) -> bool:
    """Return whether an argument is plain data that the schema has no place for."""
    if kind == "SymInt":
        return type(value) is int and not -(2**63) <= value < 2**63
    items = value if type(value) in (list, tuple) else [value]
    return kind == "Tensor?" and all(type(each) is bytes for each in items)


def _as_argument(value: Any, name: str, kind: str) -> Any:
    if kind.endswith("[]"):
        return [_as_argument(each, name, kind[:-2]) for each in value]
    if value is None and kind.endswith("?"):
        return None
    if kind.startswith("Tensor"):
        if isinstance(value, torch.Tensor):
            return value.detach()
        if isinstance(value, np.ndarray):
            return torch.from_numpy(value)
        raise Untraceable(f"fieldwarp can trace this call only with a tensor for {name}")
    if not isinstance(value, _CLASSES.get(kind, str)):
        raise Untraceable(f"fieldwarp can trace this call only with a plain value for {name}")
    return value


def _is_captured(
    operator: Operator, arguments: dict[str, Any], values: list[Any], constants: list[Any]
) -> bool:
    """Return whether a CUDA graph could capture this call, if its tensors were on a GPU."""
    first, *others = _tensors(values)
    if constants or arguments.get("device") or any(x.device != first.device for x in others):
        return False
    return operator.is_captured is True or operator.is_captured(**arguments)  # type: ignore[operator]


def _filled(out: Any, results: list[torch.Tensor], operator: Operator) -> Any:
    # What a failed check leaves in `out` depends on whether that is the input.
    if len(results) > 1 or operator.is_a_check:
        raise Untraceable("fieldwarp can trace decryption in GCM only without out")
    (result,) = results
    if not (
        isinstance(out, torch.Tensor)
        and (out.dtype, out.device) == (result.dtype, result.device)
        and (out.shape == result.shape or out.shape == (result.numel(),))
    ):
        raise Untraceable("fieldwarp can trace this call only if out is a tensor like the result")
    out.copy_(result.view(out.shape))
    return out


def _tensors(values: Sequence[Any]) -> list[torch.Tensor]:
    """Return the tensors among the values, and in lists among them."""
    flat = [each for value in values for each in (value if type(value) is list else [value])]
    return [each for each in flat if isinstance(each, torch.Tensor)]


@constant
def _number_of(constants: _Constants) -> int:
    number = _numbers.setdefault(constants, secrets.randbits(62) + 1)
    _constants[number] = constants
    return number


def borrowed(array: Array) -> torch.Tensor:
    """Return a tensor to read a NumPy or CuPy array by. It holds a reference to the array."""
    on_host = isinstance(array, np.ndarray)
    if min(array.strides, default=0) < 0 or (on_host and not array.flags.writeable):
        array = array.copy()
    return torch.from_numpy(array) if on_host else torch.from_dlpack(array.__dlpack__(stream=-1))
