"""The five experiments with axis stumps. docs/experiments.md describes them."""
