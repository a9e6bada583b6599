"""Dates as people spell them, as days since 1970. Text comes here in lower case."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, None)}
_TIME = r"(?:(?:t|,? )(?P<hour>\d\d?)(?P<rest>[-+:.\dz ]*?) ?(?P<half>[ap]m)?(?: ?utc)?)?"
_SPELLINGS = [
    re.compile(date + _TIME)
    for date in (
        r"(?P<year>\d{4})([-/])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_YEAR = re.compile(r"\d{4}")
# 01/02/2024, in which the day may come first or second.
EITHER_ORDER = re.compile(r"(\d\d?)([-/])(\d\d?)\2(\d{4})")
# Also what no reader can be sure of, such as 01/02/24 and 5-jan-24.
LIKE_A_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[a-z]{3})\1\d{2,4}\b")


def is_day_first(cells: Iterable[str]) -> bool | None:
    """The order of a column's dates like 01/02/2024, if a number above 12 shows it and none contradicts."""
    found = [match for match in map(EITHER_ORDER.match, cells) if match]
    first, second = (any(int(match[place]) > 12 for match in found) for place in (1, 3))
    return None if first == second else first


def days_of(text: str, day_first: bool | None) -> float:
    """NaN if the text is no date, or if it depends on an order that is not known."""
    if not _YEAR.search(text):
        return math.nan
    if match := EITHER_ORDER.match(text):
        if day_first is None:
            return math.nan
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        text = f"{match[4]}-{month}-{day}{text[match.end() :]}"
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            try:
                moment = datetime.fromisoformat(_in_iso(match))
            except ValueError:
                break
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    return math.nan


def _in_iso(match: re.Match[str]) -> str:
    date = f"{match['year']}-{_MONTHS.get(match['month'], match['month']):0>2}-{match['day']:0>2}"
    if not match["hour"]:
        return date
    hour = int(match["hour"]) % 12 + 12 * (match["half"] == "pm") if match["half"] else match["hour"]
    return f"{date}T{hour:0>2}{match['rest'].upper()}"
