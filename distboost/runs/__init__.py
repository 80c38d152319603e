"""A training run: the trainer that every interface uses, its checkpoint, its folder and its metrics."""
