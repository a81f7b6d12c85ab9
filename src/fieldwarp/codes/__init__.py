"""The jobs of those who design error-correcting codes, classical and quantum."""

from fieldwarp.codes._logicals import logical_operators

__all__ = ["logical_operators"]
