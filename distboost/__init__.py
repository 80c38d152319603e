"""A fast, exact AdaBoost trainer for images and tables."""

__version__ = "0.1.0"
