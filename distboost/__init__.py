"""A fast, exact AdaBoost trainer for images and tables. docs/api.md describes its names."""

import lazy_loader

__version__ = "0.2.0"

# `__init__.pyi` lists the names. Each is imported when first used, so the command line and Ray's actors start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
