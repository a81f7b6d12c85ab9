"""Every public name has a docstring, and the examples in the docstrings run."""

import doctest
import inspect
import os

import numpy as np
import pytest

import fieldwarp as fw

# The example of a related function shows each of these.
SHOWN_ELSEWHERE = ("decrypt", "_each", "_size")
NAMES = {"fw": fw, "np": np, "os": os}


def is_ours(value):
    return value.__module__.startswith("fieldwarp")


def public_objects():
    for name in fw.__all__:
        part = getattr(fw, name)
        for inner in part.__all__ if inspect.ismodule(part) else [None]:
            value = getattr(part, inner) if inner else part
            if is_ours(value):
                yield f"{name}.{inner}" if inner else name, value


PUBLIC = dict(public_objects())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_described_and_its_examples_run(name, monkeypatch, package, tmp_path):
    if name == "sealed.from_pretrained":
        package("transformers")
    monkeypatch.chdir(tmp_path)
    value = PUBLIC[name]
    # A class may have methods from private bases.
    owners = [each for each in getattr(value, "__mro__", [value]) if is_ours(each)]
    members = [item for each in owners if inspect.isclass(each) for item in vars(each).items()]
    described = {
        key: getattr(value, key)
        for key, member in members
        if not key.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
    }
    assert [key for key, x in {name: value, **described}.items() if not x.__doc__] == []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for owner in owners:
        for test in doctest.DocTestFinder().find(owner, name, False, dict(NAMES)):
            runner.run(test)
    assert not runner.failures
    is_error = inspect.isclass(value) and issubclass(value, BaseException)
    assert runner.tries or is_error or any(word in name for word in SHOWN_ELSEWHERE)
