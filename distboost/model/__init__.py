"""Trained models: stumps, forests, their file, and the predictor that users call."""
