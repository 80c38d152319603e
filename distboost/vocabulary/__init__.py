"""Plain data that every layer shares: filters, settings, data sets, the model and its file, errors."""
