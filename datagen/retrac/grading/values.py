"""Gives numbers, dates and amounts one spelling each, so that equal values become equal text."""

import re
from fractions import Fraction

NUMBER = r"\d+(?:\.\d+)*(?:/\d+)?"
"""A number as `with_plain_values` leaves it."""

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NAMED = {name: month for month in _MONTHS for name in (month, month[:3])} | {"sept": "september"}
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NAMED)})\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? ?(?:of )?|-)(?P<year>\d{3,4})\b"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"\b(?P<year>\d{4})([-/.])(?P<month>[01]?\d)\2(?P<day>[0-3]?\d)(?:[t ]00:00:00z?)?\b",
        r"\b(?P<day>[0-3]?\d)([-/.])(?P<month>[0-3]?\d)\2(?P<year>\d{4})\b",
        rf"\b(?P<year>\d{{4}})[ -]{_MONTH}[ -]{_DAY}",
        rf"\b(?:the )?{_DAY}(?: of | |-){_MONTH}(?:{_YEAR})?",
        rf"\b{_MONTH} (?:the )?{_DAY}(?:{_YEAR})?",
        rf"\b{_MONTH}{_YEAR}",
    )
]
_MAY_HOLD_DATE = re.compile("|".join(month[:3] for month in _MONTHS) + r"|\d[-/.]\d\d?[-/.]\d")
_WEEKDAY = re.compile(rf"^(?:mon|tues|wednes|thurs|fri|satur|sun)day,? (?=\d\d? {_MONTH} \d)")
_YEAR_SPAN = re.compile(r"\b(\d\d)(\d\d) ?- ?(\d\d)\b(?![-/.,]\d)")
_RANGE = re.compile(r"(?:\bfrom )?\b(\d[\d.,]{0,20}) to (?=\d)|\bbetween (\d[\d.,]{0,20}) and (?=\d)")

_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "bn": 9, "trillion": 12}
# The words "two point five million" reach this table as "2.5 1000000".
_SCALES |= {"1000000": 6, "1000000000": 9}
_SCALED = re.compile(rf"(?<![\d.])(\d{{1,30}}(?:\.\d{{1,30}})?)(?: |(?=[a-z]))({'|'.join(_SCALES)})\b")
_MONEY_SCALES = {"k": " thousand", "m": " million", "b": " billion"}
_SHORT_MONEY = re.compile(r"([$£€] ?[\d.]+)([kmb])\b")
_GROUPED = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:(?:,\d\d){0,3}(?:,\d{3})+|(?: \d{3})+)(?!,?\d)")
_EXPONENT = re.compile(r"(?<![\w.])(\d{1,30}(?:\.\d{1,30})?)(?:e| ?\* ?10\^)([-+]?\d\d?)\b")
_FRACTION = re.compile(r"(?<![\d./^])(?:(\d{1,30}) )?([1-9]\d{0,8})/([1-9]\d{0,8})(?![\d/^]|\.\d)")
_DECIMAL = re.compile(r"(?<![\d.])(\d*)\.(\d+)(?!\.?\d)")
# After any other word a decimal is a version or a section, and Python 3.10 is not Python 3.1.
_NAME_BEFORE = re.compile(r"\b(?!(?:about|around|approximately|over|under|than|to|and|of|is|usd|eur|gbp) )[a-z]+ ?$")

_UNITS = {
    "%": "percent|per cent|pct",
    "km": "kilomet(?:er|re)s?|kms",
    "cm": "centimet(?:er|re)s?",
    "mm": "millimet(?:er|re)s?",
    "m": "met(?:er|re)s?",
    "mi": "miles?",
    "ft": "feet|foot",
    "in": "inch(?:es)?",
    "kg": "kilo(?:gram)?s?|kgs",
    "g": "grams?",
    "lb": "lbs|pounds?(?! sterling)",
    "l": "lit(?:er|re)s?",
    "ha": "hectares?",
    "h": "hours?|hrs?",
    "min": "minutes?|mins",
    "°c": "(?:°|deg(?:rees?)?) ?(?:celsius|centigrade|c)",
    "°f": "(?:°|deg(?:rees?)?) ?(?:fahrenheit|f)",
    "°": "degrees?",
    "$": r"(?:us |u\.s\. )?dollars?|usd",
    "€": "euros?|eur",
    "£": "pounds? sterling|british pounds?|gbp",
    "¥": "yen|jpy",
    "bc": r"bce|b\.c\.e",
    "ad": "ce",
}
_SYMBOLS = list(_UNITS)
_UNIT = re.compile(rf"(?<=\d)[ -]?(square |sq\.? ?)?(?:{'|'.join(f'({names})' for names in _UNITS.values())})\b")
_AREA = re.compile(r"(?<=\d) ?(?:(?:square |sq\.? ?)(km|m|mi|ft)|(km|m|mi|ft)2)\b")
_CURRENCY_CODES = {"us$": "$", "usd": "$", "eur": "€", "gbp": "£"}
_CURRENCY_FIRST = re.compile(rf"(\bus\$|\b(?:usd|eur|gbp)|[$£€¥₹]) ?(-?{NUMBER})(?: (?:usd|dollars)\b)?")
_WHOLE_HOUR = re.compile(r"(?<=\d):00(?= ?[ap]\.?m\b)")
_MINUS = re.compile(r"\b(?:minus|negative) (?=\.?\d)")
_DIGIT = re.compile(r"\d")


def with_plain_values(text: str) -> str:
    """Rewrite the values in a text that is in lower case and has single spaces.

    Units are renamed and never converted, and a date whose order is in doubt, such as 03/04/2020, is left alone.
    """
    from text_to_num import alpha2digit

    if _DIGIT.search(text):
        text = _GROUPED.sub(lambda number: re.sub("[, ]", "", number[0]), text)
        text = _SHORT_MONEY.sub(lambda amount: amount[1] + _MONEY_SCALES[amount[2]], text)
        text = _SCALED.sub(_scaled, text)
    text = alpha2digit(text, "en", 0)
    if not _DIGIT.search(text):
        return text
    if _MAY_HOLD_DATE.search(text):
        for pattern in _DATES:
            text = pattern.sub(_date, text)
        text = _WEEKDAY.sub("", text)
    text = _MINUS.sub("-", _SCALED.sub(_scaled, text))
    text = _EXPONENT.sub(lambda number: _written(Fraction(number[1]) * Fraction(10) ** int(number[2])), text)
    text = _FRACTION.sub(_fraction, _DECIMAL.sub(_decimal, text))
    text = _RANGE.sub(lambda span: f"{span[1] or span[2]}-", _YEAR_SPAN.sub(_year_span, text))
    text = _CURRENCY_FIRST.sub(lambda amount: f"{amount[2]} {_CURRENCY_CODES.get(amount[1], amount[1])} ", text)
    text = _AREA.sub(lambda area: f" {area[1] or area[2]}^2", _UNIT.sub(_unit, text))
    return _WHOLE_HOUR.sub("", text)


def _written(value: Fraction) -> str:
    """A decimal where one is exact, and otherwise the fraction in its lowest terms."""
    # A denominator of only twos and fives divides the power of ten that has as many zeros as it has bits.
    places = value.denominator.bit_length()
    shifted = value * 10**places
    if shifted.denominator != 1:
        return str(value)
    whole, decimals = divmod(shifted.numerator, 10**places)
    return f"{whole}.{decimals:0{places}}".rstrip("0").rstrip(".")


def _scaled(number: re.Match[str]) -> str:
    return _written(Fraction(number[1]) * 10 ** _SCALES[number[2]])


def _decimal(number: re.Match[str]) -> str:
    before = number.string[max(0, number.start() - 20) : number.start()]
    if _NAME_BEFORE.search(before):
        return number[0] if number[1] or not before.endswith(" ") else f"0{number[0]}"
    return f"{number[1] or 0}.{number[2]}".rstrip("0").rstrip(".")


def _fraction(number: re.Match[str]) -> str:
    value = Fraction(int(number[2]), int(number[3]))
    # What is not in its lowest terms may be a time signature or a score, and 4/4 is not 2/2.
    if value.denominator != int(number[3]) or (number[1] and value >= 1):
        return number[0]
    return _written(int(number[1] or 0) + value)


def _date(date: re.Match[str]) -> str:
    day, month, year = map(date.groupdict().get, ("day", "month", "year"))
    if month and day and month.isdigit():
        numbers = [int(day), int(month)]
        if date.start("day") < date.start("month"):
            if max(numbers) <= 12 and numbers[0] != numbers[1]:
                return date[0]
            numbers.sort(reverse=True)
        if not 1 <= numbers[1] <= 12:
            return date[0]
        day, month = str(numbers[0]), _MONTHS[numbers[1] - 1]
    return " ".join(filter(None, (day and str(int(day)), _MONTH_NAMED[month or ""], year)))


def _year_span(span: re.Match[str]) -> str:
    """1990-92 is 1990-1992, but 2001-09 may be a month."""
    century, first, last = span.groups()
    return f"{century}{first}-{century}{last}" if last > max(first, "12") else span[0]


def _unit(unit: re.Match[str]) -> str:
    assert unit.lastindex
    return f" {_SYMBOLS[unit.lastindex - 2]}{'^2' if unit[1] else ''} "
