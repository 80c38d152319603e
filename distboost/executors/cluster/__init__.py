"""The Ray executor. Importing any of these modules imports Ray."""
