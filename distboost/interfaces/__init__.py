"""What users call: the command line, the Python API, estimators, pages and export."""
