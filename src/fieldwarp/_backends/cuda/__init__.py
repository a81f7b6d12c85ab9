"""NVIDIA GPUs: our kernels, compiled by NVRTC at first use and launched through CuPy."""
