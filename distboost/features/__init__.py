"""The features that stumps and trees split on: rectangle filters over images, and the columns of a table."""
