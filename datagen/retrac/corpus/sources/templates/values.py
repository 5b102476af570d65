"""Reads a template's arguments, and writes out the templates for dates and for numbers with units.

An age that depends on the day of reading is never given. A measure is given as the editor wrote it, without its
conversion.
"""

import re
from collections.abc import Iterable

from datagen.retrac.corpus.sources.markup import FRACTION, GAP, superscript
from datagen.retrac.corpus.sources.prose import decode_entities

Arguments = dict[str, str]
"""Rendered values by name. Those without a name are `1`, `2` and so on, and `1 spaced` keeps the spaces around it."""

_PLACE = re.compile(r"<([^<>]*)>|\{([^{}]*)\}")

_MONTHS = "January February March April May June July August September October November December"
_MONTH_NUMBER = re.compile("0?[1-9]|1[0-2]")
_ENDINGS = {"d": "died", "d.": "died", "div": "div.", "divorce": "div.", "divorced": "div.", "sep": "sep."}
_ENDINGS |= {"separated": "sep.", "ann": "annulled", "w": "widowed", "wid": "widowed"}

_NUMBER = re.compile(r"[-−+]?\.?\d[-–\d.,/+e]*")
_MIXED_NUMBER = re.compile(r"(?<=\d)[-+](?=\d+/)")
_RANGE_WORDS = {"-": "–", "–": "–", "+/-": " ± ", "±": " ± ", "+": " + ", ",": ", ", ", and": ", and ", ", or": ", or "}
_RANGE_WORDS |= {word: f" {word} " for word in ("to", "and", "or", "by", "to about")}
_RANGE_WORDS |= dict.fromkeys(["x", "xx", "×", "*"], " × ") | {"&": " and "}
# The units that may follow a larger one in the same measure, as in "6 ft 2 in".
_SMALLER_UNITS = {"mi": ("ch", "yd", "ft"), "yd": ("ft",), "ft": ("in",), "st": ("lb",), "lb": ("oz",)}
_SCALED_UNIT = re.compile(r"(e3|e6|e9|e12|[kMGT](?=oilbbl|cuft|usgal|impgal))?(.*)", re.DOTALL)
_SCALES = {"e3": "thousand", "e6": "million", "e9": "billion", "e12": "trillion"}
_SCALES |= dict(zip("kMGT", _SCALES.values(), strict=True))
_UNITS = {"C": "°C", "F": "°F", "C-change": "°C", "F-change": "°F", "K-change": "K", "acre": "acres", "kn": "knots"}
_UNITS |= {"LT": "long tons", "ST": "short tons", "MT": "tonnes", "oilbbl": "barrels", "kph": "km/h", "smi": "mi"}
_UNITS |= {"usgal": "US gal", "USgal": "US gal", "USqt": "US qt", "impgal": "imp gal", "ozt": "troy oz"}


def arguments_from(rendered: Iterable[tuple[str, str]]) -> Arguments:
    arguments = {}
    for name, value in rendered:
        arguments[name] = bare = value.strip()
        if name.isdecimal():
            arguments[f"{name} spaced"] = " " * value[:1].isspace() + bare + " " * value[-1:].isspace()
    return arguments


def unnamed(arguments: Arguments) -> list[str]:
    return [value for name, value in arguments.items() if name.isdecimal() and value]


def is_on(arguments: Arguments, name: str) -> bool:
    return arguments.get(name, "").lower() not in ("", "n", "no", "off", "false", "0")


def fill(pattern: str, arguments: Arguments) -> str:
    """Put the arguments into a pattern, whose syntax is described in `templates.toml`."""

    def given(names: str) -> str:
        return next(filter(None, map(arguments.get, names.split("|"))), "")

    def replace(place: re.Match[str]) -> str:
        optional, names = place.groups()
        if optional is None:
            # An argument may be empty because it held only a footnote, and then no words are lost.
            return given(names) or ("" if any(name in arguments for name in names.split("|")) else GAP)
        return fill(optional, arguments) if all(given(inner) for _, inner in _PLACE.findall(optional)) else ""

    return _PLACE.sub(replace, pattern)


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


def measure(arguments: Arguments) -> str:
    """`{{convert|5|to|8|km2|sqmi}}` is "5 to 8 km²"."""
    # These forms show a number or a unit alone, so the sentence may have the other half in the converted unit.
    if re.search("number|unit|preunit|table", arguments.get("disp", "")) or arguments.get("abbr") == "values":
        return GAP
    if arguments.get("adj") == "pre":
        return GAP
    text, rest = "", [decode_entities(part) for part in unnamed(arguments)]
    while len(rest) > 1 and _NUMBER.fullmatch(rest[0]):
        number, word, *rest = rest
        text += _MIXED_NUMBER.sub(" ", number)
        if joiner := _RANGE_WORDS.get(word.removesuffix("(-)")):
            text += joiner
        elif len(rest) > 1 and _NUMBER.fullmatch(rest[0]) and rest[1] in _SMALLER_UNITS.get(word, ()):
            text += f" {_unit(word)} "
        else:
            # With `adj=mid`, words such as "-long" follow the unit to convert to.
            has_suffix = arguments.get("adj") == "mid" and len(rest) > 1 and not _NUMBER.fullmatch(rest[-1])
            suffix = rest[-1] if has_suffix else ""
            return f"{text} {_unit(word)}{suffix if suffix.startswith('-') else f' {suffix}'.rstrip()}"
    return GAP


def _unit(code: str) -> str:
    """Write out a unit's code: `e6m3` is "million m³", and `PD/sqmi` is "per sq mi"."""
    top, slash, bottom = code.partition("/")
    if slash:
        return f"per {_unit(bottom)}" if top in ("", "PD") else f"{_unit(top)}/{_unit(bottom)}"
    scaled = _SCALED_UNIT.fullmatch(code)
    assert scaled
    unit = _UNITS.get(scaled[2]) or re.sub(r"^(sq|cu)(?=mi|ft|in|yd|k?m)", r"\1 ", scaled[2])
    unit = re.sub(r"(?<=[a-z])[23]$", lambda power: "²" if power[0] == "2" else "³", unit)
    return f"{_SCALES[scaled[1]]} {unit}" if scaled[1] else unit


def value(arguments: Arguments) -> str:
    """`{{val|1.2|0.1|e=5|u=m|up=s}}` is "(1.2 ± 0.1)×10^5 m/s"."""
    number, margin = fill("{1}", arguments), arguments.get("2", "")
    if arguments.get("3"):
        is_range = margin in _RANGE_WORDS
        number += _RANGE_WORDS[margin] + arguments["3"] if is_range else fill(" ({2}/{3})", arguments)
    elif margin:
        number += margin if margin.startswith("(") else f" ± {margin}"
    if arguments.get("e"):
        number = (f"({number})" if " " in number else number) + fill("×10^{e}", arguments)
    return fill("<{p}>", arguments) + number + fill("< {u|ul}></{up|upl}><{s}>", arguments)


def french_measure(arguments: Arguments) -> str:
    """`{{unité|12|km|2}}` is "12 km²": each unit may be followed by its power."""
    number, *units = unnamed(arguments) or [GAP]
    number += fill("< à {à}>< et {et}><–{–}>< ± {±}><×10^{e}>", arguments)
    return number + "".join(superscript(part) if re.fullmatch(r"[-−]?\d", part) else f" {part}" for part in units)


def fraction(arguments: Arguments) -> str:
    parts = unnamed(arguments)
    if not 1 <= len(parts) <= 3:
        return GAP
    *whole, top, bottom = ["1", *parts] if len(parts) == 1 else parts
    top, bottom = (f"({part})" if re.search(r".[-−+ /]", part) else part for part in (top, bottom))
    return f"{FRACTION}{' '.join([*whole, top])}/{bottom}"


def height(arguments: Arguments) -> str:
    return fill("<{m} m ><{cm} cm ><{ft} ft ><{in} in>", arguments).strip() or GAP


def coordinates(arguments: Arguments) -> str:
    """`{{coord|12|19|N|70|1|W}}` is "12°19′N 70°1′W". Coordinates that show only beside the title give no words."""
    if arguments.get("display") in ("title", "t"):
        return ""
    parts = [part for part in unnamed(arguments) if ":" not in part]
    if len(parts) == 2:
        return ", ".join(parts)
    if len(parts) not in (4, 6, 8):
        return GAP
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    return " ".join("".join(map(str.__add__, half[:-1], "°′″")) + half[-1] for half in halves)
