"""An operator is a call whose results have a known shape, as compilers and tracers see it.

Its declaration is a plain function and a rule for those shapes. torch_operators.py makes a custom
operator of that, and jax_callbacks.py a callback. Either runs the function when the program runs.
"""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from fieldwarp import _native
from fieldwarp._arrays.libraries import JAX, NATIVE, TORCH, Library
from fieldwarp._arrays.locations import library_of
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.streams import is_capturing, refuse_recording
from fieldwarp._calls.operation import Operation
from fieldwarp._calls.results import Outline
from fieldwarp._untraced import Untraceable, constant, give_counterparts, is_compiling, traceable

_P = ParamSpec("_P")
_R = TypeVar("_R")

KEY_IN_AN_EXPORT = "an exported program would hold the key; pass it in as a tensor"
#: These are all the operators that have been declared so far, by name.
OPERATORS: dict[str, "Operator"] = {}
_to_show: dict[type, Callable[[Any], Array]] = {}
_is_running = ContextVar("is_running", default=False)


@dataclass(eq=False)
class Operator:
    """A declaration. The function's operands are annotated `Any`, or `list[Any]` if several."""

    name: str
    function: Callable[..., Any]
    #: It takes the arguments by name, and returns the outline of each result.
    outlines: Callable[..., Sequence[Outline]]
    #: The result is on the GPU of one of these operands, or else where the first is.
    leading: tuple[str, ...] = ("data",)
    #: This operand must never become a constant of a program.
    secret: str | None = None
    #: This operand must have a new value at every run.
    nonce: str | None = None
    #: Nothing writes to these operands while a program holds them, so it needs no copy.
    unchanging: tuple[str, ...] = ()
    #: Whether a CUDA graph can capture it, or a function that tells from the arguments by name.
    is_captured: bool | Callable[..., bool] = True
    #: Whether it must run even if its result is not used, because it may raise.
    is_a_check: bool = False
    #: The annotation of each of the function's parameters.
    parameters: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        given = signature(self.function).parameters
        self.parameters = {name: each.annotation for name, each in given.items()}
        OPERATORS[self.name] = self

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], operation: Operation, **traits: Any
    ) -> "Operator":
        """Declare a function that runs an operation, whose operands have the same names there."""
        names = [each.replace(" ", "_") for each in operation.operands]

        def outlines(**arguments: Any) -> Sequence[Outline]:
            return operation.result.outlines(*(arguments.get(each) for each in names))

        traits.setdefault("leading", (names[0],))
        return cls(name, function, outlines, **traits)

    def run(self, arguments: dict[str, Any]) -> Sequence[Any]:
        """Return the results for a run of the program."""
        token = _is_running.set(True)
        try:
            results = self.function(**arguments)
        finally:
            _is_running.reset(token)
        return results if isinstance(results, tuple) else [results]

    def trace(self, *values: Any, **options: Any) -> Any:
        """Add a call to the program that is being traced. It has a value for every parameter."""
        arguments = dict(zip(self.parameters, values, strict=False)) | options
        tracer = TORCH if is_compiling() else _tracer_among([*arguments.values()])
        if tracer is None:
            raise Untraceable(f"fieldwarp's {self.name} takes a traced operand only as one array")
        if self.nonce and not is_compiling() and not tracer.is_an_input(arguments[self.nonce]):
            refuse_recording(self.nonce)
        if tracer is JAX:
            from fieldwarp._calls import jax_callbacks

            return jax_callbacks.call(self, arguments)
        from fieldwarp._calls import torch_operators

        return torch_operators.call(self, arguments)


def operator(
    name: str, operation: Operation, **traits: Any
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Declare a function that runs an operation an `Operator`, and mark it `traceable` as that."""

    def declare(function: Callable[_P, _R]) -> Callable[_P, _R]:
        marked = traceable(function)
        give_counterparts({marked: Operator.of(name, function, operation, **traits).trace})
        return marked

    return declare


def is_in_a_program() -> bool:
    """Return whether an operator or a CUDA graph makes this call, which should wait for no GPU."""
    return _is_running.get() or is_capturing()


def _tracer_among(values: Sequence[Any]) -> Library | None:
    """Return the library of the first traced array among the values, or in a list among them."""
    for value in values:
        for each in value if type(value) is list else [value]:
            if (library := library_of(each)).is_traced(each):
                return library
    return None


def is_traced(value: Any) -> bool:
    """Return whether a value is an array that stands for those of a program's later runs."""
    if is_compiling():
        import torch

        return isinstance(value, torch.Tensor)
    return library_of(value).is_traced(value)


def own_copy(value: Any, name: str) -> Any:
    """Return a traced operand in a form that no later write to it changes."""
    if is_traced(value):
        return value.clone() if hasattr(value, "clone") else value  # JAX has no writes.
    if type(value) is not bytes:
        raise Untraceable(f"fieldwarp can trace this call only with a tensor for {name}")
    return value


def show_to_the_compiler(cls: type, array_of: Callable[[Any], Array]) -> None:
    """Say which array `as_input` gives for an instance of a class."""
    _to_show[cls] = array_of


def as_input(instance: Any) -> Any:
    """Return an object's array as an input of the graph that `torch.compile` is tracing.

    PyTorch would trace a property, but it reads a built-in attribute anew at every call. So no
    graph or guard holds the array, and one graph serves all such objects.
    """
    _define_attributes()
    return instance._tensor


@constant
def _define_attributes() -> None:
    while _to_show:
        cls, array_of = _to_show.popitem()
        _native.define_attribute(cls, "_tensor", partial(_tensor_of, array_of))


def _tensor_of(array_of: Callable[[Any], Array], instance: Any) -> Any:
    from fieldwarp._calls.torch_operators import borrowed

    # The compiler's guards compare the identities of inputs, so this one must stay alive.
    if getattr(instance, "_borrowed", None) is None:
        instance._borrowed = borrowed(array_of(instance))
    return instance._borrowed


@constant
def is_exporting() -> bool:
    """Return whether `torch.export` is at work. PyTorch 2.11 would trace its own answer as True."""
    return bool(sys.modules["torch.compiler"].is_exporting())


def held_secret(holder: Any) -> Any:
    """Return an object's keys as an operand: in `torch.compile` a tensor, and else the object."""
    if not is_compiling():
        return holder
    if is_exporting():
        raise Untraceable(KEY_IN_AN_EXPORT)
    return as_input(holder)


def in_library(array: Any, library: Library) -> Any:
    """Return a traced array as what a call gives whose result belongs to that library."""
    if library is TORCH or not is_compiling():
        return array
    if library is not NATIVE or array.is_cuda:
        raise Untraceable("the result of this call is no tensor, since its operand was none")
    return array.numpy()
