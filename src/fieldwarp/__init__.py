"""AES, finite-field linear algebra and Ed25519, on NVIDIA GPUs and on the CPU."""

from importlib import import_module

__version__ = "0.1.0"
__all__ = [
    "GF",
    "DeviceError",
    "Field",
    "Matrix",
    "Ragged",
    "aes",
    "blake3",
    "cobblestone",
    "codes",
    "ed25519",
    "erasure",
    "linalg",
    "load_matrix",
    "parallel",
    "polynomials",
    "save_matrix",
    "sealed",
    "vanity",
    "x25519",
]

# Names load at their first use, so that the command starts without NumPy.
_MODULE_OF = {
    "DeviceError": "_backends",
    "Field": "_matrix",
    "GF": "_matrix",
    "Matrix": "_matrix",
    "Ragged": "_calls.operands",
    "load_matrix": "_matrix_files",
    "save_matrix": "_matrix_files",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_MODULE_OF.get(name, name)}")
    return globals().setdefault(name, getattr(module, name) if name in _MODULE_OF else module)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
