"""Kernels that turn rows into a feature matrix, and features into responses."""
