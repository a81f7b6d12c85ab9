"""An operation is declared once, and every call of it takes the same steps.

1. Each operand is adopted: viewed on the data's device, and copied if it is strided or elsewhere.
2. The operands are checked, and the result is allocated or found in `out`.
3. The cost and the caller's `device` choose the worker.
4. The kernel runs: at once, or in parts on the CPU's threads or through a GPU's pipeline.
5. The result goes back as an array of the caller's library, and every copy is wiped.

A call enters through the extension, in csrc/runtime/entry.cpp. If its operands need no adoption and
its work no dividing, it takes the other steps there, and else it comes to `take_steps`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from fieldwarp import _native
from fieldwarp._arrays import NATIVE, Location
from fieldwarp._backends import CPU, choose_device, costs, gpu
from fieldwarp._backends.protocols import Shape
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.threads import is_brief, thread_count
from fieldwarp._calls.call import Call
from fieldwarp._calls.operands import Form, locate_batch
from fieldwarp._calls.results import Result
from fieldwarp._calls.sharing import Cost, Work, by_messages
from fieldwarp._forks import cached_property

Values = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Operation:
    """A declaration. A call gives it operands, and options that are passed on as they are."""

    #: The name and the form of each operand. The main one comes first.
    operands: Mapping[str, Form]
    result: Result
    cost: Cost
    #: It takes the call, the outputs, the inputs and the options, and runs on the call's worker. If
    #: it returns False it has refused its input, and the call returns None. A name such as
    #: "aes.gcm_one" stands for that method of the worker, which takes the same without the call.
    kernel: Callable[..., bool | None] | str
    #: It takes the inputs and the options, and raises if they do not fit each other.
    check: Callable[..., None] | None = None
    #: It runs work on host data in parts, and returns what the kernel would.
    divide: Callable[[Call, Work], bool | None] = by_messages
    #: It takes the operands, and returns the result's location. By default that is the first's.
    locate: Callable[..., Location] | None = None

    @cached_property
    def call(self) -> Callable[[Values, Any, str | None, Values], Any]:
        """The function that runs the operation on its operands, `out`, `device` and its options."""
        return _native.Entry(self, Spans, _call_on).run

    @cached_property
    def find_method(self) -> Callable[[Call], Callable[..., bool | None]]:
        """The function that finds a call's kernel, if that is given by name."""
        return attrgetter(f"worker.{self.kernel}")

    def run_kernel(self, call: Call, *arguments: Any) -> bool | None:
        if callable(self.kernel):
            return self.kernel(call, *arguments)
        return self.find_method(call)(*arguments)

    def shape_if_brief(
        self, inputs: Values, count: int, size: int, host_bytes: int, options: Values
    ) -> Shape | None:
        """Return the shape of the result for `count` items, where a main one has `size` bytes.

        Return None if the call needs more than one run of the kernel.
        """
        if host_bytes and not is_brief(self.cost.of(count, host_bytes, options)):
            return None
        return self.result.shape(inputs, count, size, options)

    def stays_whole(self, size: int, options: Values) -> bool:
        """Return whether the CPU's only thread would take a message of this size in one part."""
        return thread_count() == 1 and self.cost.of(1, size, options) <= costs.LONGEST_PART

    def take_steps(self, values: Values, out: Any, device: str | None, options: Values) -> Any:
        first = next(iter(self.operands))
        location = self.locate(*values) if self.locate else locate_batch(values[0], first)
        with Call(location) as call:
            inputs = self.adopt(call, values, options)
            outputs = self.result.allocate(call, values, out, options)
            if self.compute(call, outputs, inputs, device, options) is not False:
                return self.result.finish(call, values, outputs)
            if not call.in_place:
                call.finish()  # The kernel's zeros must reach `out`.
            return None

    def adopt(self, call: Call, values: Values, options: Values) -> list[Any]:
        """Return the operands as the kernel takes them, checked."""
        inputs, call.names = call.inputs, self.operands
        for (name, form), value in zip(self.operands.items(), values, strict=False):
            inputs.append(form.adopt(call, value, name))
        if self.check:
            self.check(*inputs, *options)
        return inputs

    def compute(
        self,
        call: Call,
        outputs: Sequence[Any],
        inputs: Sequence[Any],
        device: str | None,
        options: Values,
    ) -> bool | None:
        """Fill the outputs. They and the inputs are on the call's device, in their adopted form."""
        seconds = self.cost.seconds(outputs[0], inputs, options)
        worker = call.device
        if device is not None:
            is_open = device == "auto" and worker is CPU and not is_brief(seconds)
            saved = self.cost.saved_by_a_gpu(outputs[0], inputs, seconds) if is_open else 0
            worker = choose_device(device, holder=worker, cpu_seconds=saved)
        call.worker = worker
        if not seconds:  # There is no item and no byte.
            return None
        if worker is call.device and (worker is not CPU or is_brief(seconds)):
            return self.run_kernel(call, *outputs, *inputs, *options)
        work = Work(self.run_kernel, outputs, inputs, options, self.cost, seconds)
        with work.on_host(call) as moved:
            return self.divide(call, moved)


def _call_on(index: int) -> Call:
    return Call(Location(NATIVE, gpu(index) if index >= 0 else CPU))
