"""The exact search for stumps on a GPU. Only `device` can be imported without CuPy."""
