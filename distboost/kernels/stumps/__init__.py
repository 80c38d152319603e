"""Kernels of the exact search for stumps, and of AdaBoost's row weights."""
