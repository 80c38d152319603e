"""Scanning photos for objects."""
