"""Training a detector: windows are rows, and the background is a class."""
