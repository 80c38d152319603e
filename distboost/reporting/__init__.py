"""What people look at: the summary page, explanations, importances and the five experiments."""
