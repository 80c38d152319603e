"""Showing users' text, such as class and file names, as text."""


def printable(text: object) -> str:
    """Spell out control characters, so that the text cannot steer a terminal or break a line."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(number: int, thing: str) -> str:
    """Write a number of things, such as "1 photo" or "1,200 photos"."""
    return f"{number:,} {thing}{'s' * (number != 1)}"
