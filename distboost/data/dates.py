"""Dates as days since 1970."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta

import numpy as np

from distboost.data.cells import listed
from distboost.types.dataset import DateOrder
from distboost.types.errors import DistboostError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = f"(?P<name>{'|'.join(MONTHS)})[a-z]{{0,6}}\\.?"
CLOCK = r"(?:,?[ T](?P<hour>\d\d?)(?P<clock>:\d\d[:.\d]*) ?(?P<half>[AP]M)?(?P<zone>Z|UTC|[-+][\d:]{2,5})?)?"
FORMS = [
    re.compile(date + CLOCK, re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4})",
        r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d\d)",
        rf"(?P<day>\d\d?)[- ]?{MONTH}[- ]?(?P<year>\d{{4}}|\d\d)",
        rf"{MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
EPOCH, DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
ORDER_WORDS = {"dmy": ", day first", "mdy": ", month first", None: ""}
PIVOT = 69  # as in POSIX, a year of two digits lies in 1969..2068


def date_fields(text: str) -> dict[str, str] | None:
    """Take apart text that has the form of a date, with or without a time."""
    for form in FORMS:
        if match := form.fullmatch(text):
            return match.groupdict("")
    return None


def settle_order(texts: Iterable[str], where: str) -> DateOrder | None:
    """Find whether dates such as 01/02/2024 start with the day, from those that can be read only one way."""
    examples: dict[str, str] = {}
    for text in texts:
        if (fields := date_fields(text)) and "first" in fields:
            first, second = int(fields["first"]), int(fields["second"])
            if first != second and min(first, second) <= 12:
                examples.setdefault("dmy" if first > 12 else "mdy" if second > 12 else "either", text)
    if ("dmy" in examples) != ("mdy" in examples):
        return "dmy" if "dmy" in examples else "mdy"
    if examples:
        raise DistboostError(
            f"{where}: dates such as {listed(examples.values())} do not show whether the day or the month comes "
            "first; write them as 2024-01-31"
        )
    return None


def text_days(text: str, order: DateOrder | None) -> float | None:
    """Read a date, in UTC unless it names an offset. Gives None for anything else."""
    if not (fields := date_fields(text)):
        return None
    if "first" in fields:
        fields["day"], fields["month"] = (fields["first"], fields["second"])[:: -1 if order == "mdy" else 1]
    month = MONTHS.index(fields["name"].lower()) + 1 if "name" in fields else int(fields["month"])
    year, hour = int(fields["year"]), int(fields["hour"] or 0)
    year += 0 if len(fields["year"]) == 4 else 2000 if year < PIVOT else 1900
    hour = hour % 12 + 12 * (fields["half"].upper() == "PM") if fields["half"] else hour
    try:
        clock = time.fromisoformat(f"{hour:02}{fields['clock']}{fields['zone'].upper().strip('UTC') or 'Z'}")
        return (datetime.combine(datetime(year, month, int(fields["day"])), clock) - EPOCH) / DAY
    except ValueError:
        return None


def array_days(moments: np.ndarray) -> np.ndarray:
    """Convert NumPy's dates to days since 1970, or its durations to days. NaT becomes NaN."""
    durations = moments - np.datetime64(0, "D") if moments.dtype.kind == "M" else moments
    return durations.astype("m8[us]") / np.timedelta64(1, "D")
