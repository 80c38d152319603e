"""Discrete AdaBoost on exact stumps, one booster for each class."""
