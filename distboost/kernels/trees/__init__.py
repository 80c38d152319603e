"""Kernels that grow trees, fit their leaves and send rows down them."""
