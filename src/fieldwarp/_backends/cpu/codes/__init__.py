"""The CPU's kernels of `fieldwarp.codes`."""
