"""Keeping `torch.compile` out of this library's code.

It would trace our NumPy calls as tensor operations, and make constants of keys and counters. So a
public call breaks the graph, and runs as it would outside. PyTorch is not imported here.
"""

from collections.abc import Callable
from functools import wraps
from inspect import CO_VARARGS, CO_VARKEYWORDS, Parameter, Signature, signature
from sys import modules
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
_COMPILER = "torch._dynamo.decorators"
# With the function's own parameters, a wrapper takes a third of the time that `*args` would.
_WRAPPER = """
def wrap(_function, _general, _usual):
    def _wrapper{signature}:
        if _COMPILER in modules:
            return _outside_the_compiler(_general, _wrapper)({arguments})
        if {is_unusual}:
            return _general({arguments})
        return _function({own_arguments})
    return _wrapper
"""
_disabled: dict[object, Callable[..., Any]] = {}


def untraced(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a public function or method that computes."""
    return untraced_with_short_cut(function, function, None)


def untraced_with_short_cut(
    general: Callable[..., Any], function: Callable[_P, _R], usual: type | None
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
    source = _WRAPPER.format(
        signature=Signature(bare),
        arguments=arguments,
        own_arguments=", ".join(x.name for x in bare) if copy else arguments,
        is_unusual=" or ".join(checks) or False,
    )
    exec(source, globals(), scope := dict[str, Any]())
    wrapper = scope["wrap"](copy or function, general, usual)
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return _breaking_the_graph(wraps(function)(wrapper))


def _without_keywords(function: Any) -> Callable[..., Any] | None:
    """Return a copy that takes all its parameters by position, which is quicker, if it can."""
    if (code := function.__code__).co_flags & (CO_VARARGS | CO_VARKEYWORDS):
        return None
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    return FunctionType(code, function.__globals__, closure=function.__closure__)


def _breaking_the_graph(function: Callable[_P, _R]) -> Callable[_P, _R]:
    vars(function)["_torchdynamo_disable"] = True
    return function


@_breaking_the_graph
def _outside_the_compiler(
    function: Callable[_P, _R], wrapper: Callable[_P, _R]
) -> Callable[_P, _R]:
    if function not in _disabled:
        if not hasattr(modules[_COMPILER], "disable"):
            return function  # Another thread is still importing it.
        for own in wrapper, _outside_the_compiler:
            modules["torch._dynamo.eval_frame"].skip_code(own.__code__)
        _disabled[function] = modules[_COMPILER].disable(function)
    return _disabled[function]
