"""Compiled code: the only layer that knows Numba or CUDA."""
