"""Readers of the files in which labelling tools keep boxes."""
