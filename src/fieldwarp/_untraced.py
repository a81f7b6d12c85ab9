"""The marks that keep compilers and tracers out of this library's code.

`torch.compile` would trace our NumPy calls as tensor operations, and make constants of keys and
counters. So a public call either is `traceable`, and becomes one of the operators of
_calls/operators.py, or breaks the graph and runs as it would outside. PyTorch is not imported here.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import CO_VARARGS, CO_VARKEYWORDS, Parameter, Signature, signature
from sys import modules
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
_COMPILER = "torch._dynamo.decorators"
_NO_OPERATOR = "fieldwarp has no operator for this call; make it outside the compiled function"
# With the function's own parameters, a wrapper takes a third of the time that `*args` would.
_WRAPPER = """
def wrap(_function, _general, _usual):
    def _wrapper{signature}:
        if _has_compiler():
            return _outside_the_compiler(_general, _wrapper)({arguments})
        if {is_unusual}:
            return _general({arguments})
        return _function({own_arguments})
    return _wrapper
"""
# A call finds out by an exception that it has a tracer's operand, which costs other calls nothing.
_TRACEABLE_WRAPPER = """
def wrap(_function, _general, _usual):
    def _wrapper{signature}:
        try:
            if _has_compiler():
                if is_compiling():
                    return _in_the_compiler(_general, {counterpart}, {arguments})
                return _outside_the_compiler(_general)({arguments})
            if {is_unusual}:
                return _general({arguments})
            return _function({own_arguments})
        except Untraceable:
            pass
        return {counterpart}({arguments})
    return _wrapper
"""
_disabled: dict[object, Callable[..., Any]] = {}


class Untraceable(TypeError):
    """A call cannot work on a tracer's operands. In `torch.compile`, this breaks the graph."""


def untraced(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a public function or method that computes."""
    return marked(function, function)


def traceable(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a public function or method that `give_counterparts` is to get a counterpart for."""
    return marked(function, function, is_traceable=True)


def give_counterparts(counterparts: Mapping[Any, Callable[..., Any]]) -> None:
    """Say what a tracer gets in the place of each of some `traceable` functions.

    A counterpart has the same parameters. It may only look at types and shapes, and call operators.
    """
    for function, counterpart in counterparts.items():
        globals()[_name_of_counterpart(function)] = counterpart


def _name_of_counterpart(function: Any) -> str:
    """Return the name of a global. PyTorch cannot always follow a closure to an object."""
    return f"_for_{function.__module__}_{function.__qualname__}".replace(".", "_")


def marked(
    general: Callable[..., Any],
    function: Callable[_P, _R],
    usual: type | None = None,
    *,
    is_traceable: bool = False,
) -> Callable[_P, _R]:
    """Mark `general`, which has the signature of `function`, and does the same for `usual` values.

    A call goes straight to `function` if each parameter that is annotated `usual` has that type.
    """
    parameters = signature(function).parameters.values()
    bare = [Parameter(each.name, each.kind) for each in parameters]
    checks = [
        f"type({x.name}) is not _usual" for x in parameters if usual and x.annotation is usual
    ]
    arguments = ", ".join(f"{x}={x}" if x.kind is x.KEYWORD_ONLY else str(x) for x in bare)
    copy = _without_keywords(function)
    source = (_TRACEABLE_WRAPPER if is_traceable else _WRAPPER).format(
        signature=Signature(bare),
        arguments=arguments,
        own_arguments=", ".join(x.name for x in bare) if copy else arguments,
        counterpart=_name_of_counterpart(function) if is_traceable else None,
        is_unusual=" or ".join(checks) or False,
    )
    exec(source, globals(), scope := dict[str, Any]())
    wrapper = scope["wrap"](copy or function, general, usual)
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    named = wraps(function)(wrapper)
    return named if is_traceable else _breaking_the_graph(named)


def constant(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Have `torch.compile` run a function of constants while it traces, and keep the result."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


@constant
def _has_compiler() -> bool:
    return _COMPILER in modules


def is_compiling() -> bool:
    """Return whether `torch.compile` is reading the calling code, rather than Python running it."""
    if not _has_compiler():
        return False
    import torch

    return bool(torch.compiler.is_dynamo_compiling())


def _without_keywords(function: Any) -> Callable[..., Any] | None:
    """Return a copy that takes all its parameters by position, which is quicker, if it can."""
    if (code := function.__code__).co_flags & (CO_VARARGS | CO_VARKEYWORDS):
        return None
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    return FunctionType(code, function.__globals__, closure=function.__closure__)


def _breaking_the_graph(function: Callable[_P, _R]) -> Callable[_P, _R]:
    vars(function).update(_torchdynamo_disable=True, _torchdynamo_disable_msg=_NO_OPERATOR)
    return function


def _in_the_compiler(
    function: Callable[..., _R], traced: Callable[..., _R], /, *arguments: Any, **options: Any
) -> _R:
    """Trace a call, or break the graph. After a break, Python comes here again to run the call."""
    if is_compiling():
        import torch

        _prepare_the_trace()
        if has_operators():
            try:
                return traced(*arguments, **options)
            except Untraceable as error:
                why = error.args[0]
            torch._dynamo.graph_break(msg=why)
    return _outside_the_compiler(function)(*arguments, **options)


@constant
def has_operators() -> bool:
    """Return whether PyTorch, which is imported, is recent enough to trace our calls."""
    return bool(modules["torch"].__version__ >= "2.11.0.dev0")


@constant
def _prepare_the_trace() -> None:
    from torch._dynamo.exc import SkipFrame
    from torch._dynamo.symbolic_convert import InstructionTranslator

    teach_matmul()
    # After a break, PyTorch compiles each function that runs. One of ours gains nothing by
    # that, and would be compiled for each key, until a warning about so many showed the last one.
    outermost = InstructionTranslator.current_tx()
    if outermost.f_globals.get("__name__", "").startswith("fieldwarp.") and not outermost.one_graph:
        raise SkipFrame("fieldwarp's own functions need no compiling")


def teach_matmul() -> None:
    """Have `torch.compile` trace `@` on our matrices, as it does the other operators on objects."""
    from torch._dynamo.variables import BuiltinVariable, UserDefinedObjectVariable

    def call_matmul(_: Any, translator: Any, a: Any, b: Any) -> Any:
        if isinstance(a, UserDefinedObjectVariable) and hasattr(a.python_type(), "_borrowed"):
            return a.call_method(translator, "__matmul__", [b], {})
        return None

    if not hasattr(BuiltinVariable, "call_matmul"):
        BuiltinVariable.call_matmul = BuiltinVariable.call_imatmul = call_matmul
        getattr(BuiltinVariable, "call_function_handler_cache", {}).clear()


@_breaking_the_graph
def _outside_the_compiler(
    function: Callable[_P, _R], wrapper: Callable[_P, _R] | None = None
) -> Callable[_P, _R]:
    if function not in _disabled:
        if not hasattr(modules[_COMPILER], "disable"):
            return function  # Another thread is still importing it.
        teach_matmul()
        for own in wrapper or _in_the_compiler, _outside_the_compiler, is_compiling:
            modules["torch._dynamo.eval_frame"].skip_code(own.__code__)
        _disabled[function] = modules[_COMPILER].disable(function)
    return _disabled[function]
