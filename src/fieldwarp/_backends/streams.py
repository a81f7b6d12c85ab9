"""What the caller's libraries are doing on their current streams. None of them is imported here."""

import os
import sys
from typing import Any

#: The GPUs that this process has opened, by number.
open_gpus: dict[int | None, Any] = {}
os.register_at_fork(after_in_child=lambda: open_gpus.clear())  # CUDA does not survive a fork.


def wait_for_current_streams() -> None:
    """Wait for what PyTorch and CuPy have queued, which may be a copy to or from pinned memory."""
    if (torch := _torch_cuda()) and not torch.is_current_stream_capturing():
        torch.current_stream().synchronize()
    for card in [*open_gpus.values()]:
        if not card.is_capturing():
            card.synchronize_stream()


def release_cached_memory() -> None:
    """Have PyTorch give back the GPU memory that it holds and does not use."""
    if (torch := sys.modules.get("torch.cuda")) and not is_capturing():
        torch.empty_cache()


def is_capturing() -> bool:
    """Return whether the current stream of CuPy or of PyTorch records a CUDA graph."""
    if open_gpus and any(card.is_capturing() for card in [*open_gpus.values()]):
        return True
    return bool((torch := _torch_cuda()) and torch.is_current_stream_capturing())


def not_captured(why: str) -> RuntimeError:
    return RuntimeError(f"this call cannot be captured in a CUDA graph, since {why}")


#: For each tracer, its module and the function or flag that tells whether it is at work.
_TRACERS = (
    ("jax._src.core", "unsafe_am_i_under_a_jit"),
    ("torch.compiler", "is_exporting"),
    ("torch.fx._symbolic_trace", "_is_fx_tracing_flag"),
    ("torch.jit", "is_tracing"),
)


def refuse_recording(what: str) -> None:
    """Raise RuntimeError within a CUDA graph's capture, or a trace by JAX or PyTorch.

    Each replays what a call did, with the values that it had on the host. `what` must not repeat.
    """
    signs = (getattr(sys.modules.get(module), name, False) for module, name in _TRACERS)
    if is_capturing() or any(sign() if callable(sign) else sign for sign in signs):
        raise RuntimeError(
            f"this call cannot be captured in a CUDA graph or traced, since every replay would"
            f" have the same {what}; make it outside"
        )


def _torch_cuda() -> Any:
    """Return `torch.cuda`, unless a question to it would start CUDA on its current card."""
    cuda = sys.modules.get("torch.cuda")
    if not (cuda and cuda.is_initialized()):
        return None
    return cuda if sys.modules["torch"]._C._cuda_hasPrimaryContext(cuda.current_device()) else None
