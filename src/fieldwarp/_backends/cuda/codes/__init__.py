"""Launching the kernels of `fieldwarp.codes`."""
