"""A run's summary page: what it needs of the data, and the page itself."""
