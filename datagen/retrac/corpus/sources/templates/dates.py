"""Templates that write dates. Ages that depend on the day of reading are never given."""

import re

from datagen.retrac.corpus.sources.marks import GAP
from datagen.retrac.corpus.sources.templates.arguments import Arguments, fill, is_on, unnamed

_MONTHS = "January February March April May June July August September October November December"
_MONTH_NUMBER = re.compile("0?[1-9]|1[0-2]")
_ENDINGS = {"d": "died", "d.": "died", "div": "div.", "divorce": "div.", "divorced": "div.", "sep": "sep."}
_ENDINGS |= {"separated": "sep.", "ann": "annulled", "w": "widowed", "wid": "widowed"}


def date(arguments: Arguments) -> str:
    """`{{birth date|1950|4|9}}`, or the same with `year=`, `month=` and `day=`, is "9 April 1950"."""
    year, month, day = (fill(f"<{{{names}}}>", arguments) for names in ("year|1", "month|2", "day|3"))
    if _MONTH_NUMBER.fullmatch(month):
        month = _MONTHS.split()[int(month) - 1]
    elif month.isdecimal() and int(month[:9]):
        return GAP
    return " ".join(filter(None, [day.lstrip("0"), month.lstrip("0"), year])) if year else GAP


def day_first_date(arguments: Arguments) -> str:
    """The French and Spanish templates. A month that is given as a number stays one: "1950-04-09"."""
    parts = [arguments.get(place, "") for place in "123"]
    if all(part.isdecimal() for part in parts):
        return "-".join(part.zfill(2) for part in reversed(parts))
    # English Wikipedia's template of the same name takes a whole date, then the name of a format.
    return " ".join(part for part in parts if part and part.lower() not in ("dmy", "mdy", "ymd", "iso", "none")) or GAP


def as_of(arguments: Arguments) -> str:
    if arguments.get("alt"):
        return arguments["alt"]
    opening = "" if is_on(arguments, "bare") else "Since " if is_on(arguments, "since") else "As of "
    opening = opening.lower() if is_on(arguments, "lc") else opening
    return opening + fill("<{pre} >", arguments) + date(arguments) + arguments.get("post", "")


def marriage(arguments: Arguments) -> str:
    """`{{marriage|Ann|1990|1995|end=div}}` is "Ann (m. 1990; div. 1995)"."""
    reason = arguments.get("end") or arguments.get("reason", "")
    reason = _ENDINGS.get(reason.lower(), reason)
    if not unnamed(arguments):
        return GAP
    start = fill("<m. {2}>", arguments)
    end = f"{reason or 'until'} {arguments['3']}" if arguments.get("3") else reason
    span = "; ".join(filter(None, [start, end]))
    return fill("<{1}>", arguments) + (f" ({span})" if span else "")
