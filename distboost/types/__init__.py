"""Plain data that every layer shares: settings, data sets, filters and errors."""
