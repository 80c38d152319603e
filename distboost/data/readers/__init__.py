"""One reader for each file format. Each describes its rows as a `Part`, and reads them a batch at a time."""
