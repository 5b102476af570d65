"""The words that a template puts into a sentence.

Expanding templates takes a wiki and its Lua modules. These rules cover those that English Wikipedia's sentences
cannot do without; every other template is a note, a box or a banner, and gives nothing.
"""

import re
from collections.abc import Callable

Arguments = dict[str, str]
"""By name; those without one are `1`, `2` and so on."""
Rule = Callable[[Arguments], str]

_NUMBER = re.compile(r"[-−+]?[\d.,/+]+")
_RANGE_WORDS = {"-": "–", "–": "–", "to": " to ", "and": " and ", "or": " or ", "x": " × ", "by": " by ", "+/-": " ± "}
_UNITS = {"C": "°C", "F": "°F", "km2": "km²", "m2": "m²", "m3": "m³", "sqmi": "sq mi", "sqft": "sq ft", "acre": "acres"}
_MONTHS = "January February March April May June July August September October November December"
_SCALES = {"e3": "thousand ", "e6": "million ", "e9": "billion ", "e12": "trillion "}


def rule_for(name: str) -> Rule | None:
    """`name` is in lower case, with spaces for underscores."""
    return _RULES.get(name) or (_first if name.startswith(("lang-", "script/")) else None)


def _unnamed(arguments: Arguments) -> list[str]:
    return [value for name, value in arguments.items() if name.isdecimal() and value]


def _first(arguments: Arguments) -> str:
    return arguments.get("1") or arguments.get("text", "")


def _last(arguments: Arguments) -> str:
    return arguments.get("text") or "".join(_unnamed(arguments)[-1:])


def _joined(separator: str) -> Rule:
    return lambda arguments: separator.join(_unnamed(arguments))


def _around(before: str, after: str = "") -> Rule:
    return lambda arguments: before + _first(arguments) + after


def _fixed(text: str) -> Rule:
    return lambda arguments: text


def _quotation(arguments: Arguments) -> str:
    return f"\n\n{arguments.get('quote') or _first(arguments)}\n\n"


def _quantity(arguments: Arguments) -> str:
    """The measure as the editor gave it, without its conversion."""
    text, rest = "", _unnamed(arguments)
    while len(rest) > 1 and _NUMBER.fullmatch(rest[0]):
        number, word, *rest = rest
        if joiner := _RANGE_WORDS.get(word.removesuffix("(-)")):
            text += number + joiner
        else:
            scale = next((scale for scale in _SCALES if word.startswith(scale)), "")
            unit = word.removeprefix(scale)
            text += f"{number} {_SCALES.get(scale, '')}{_UNITS.get(unit, unit)} "
    return text.strip() or " ".join(rest[:2])


def _value(arguments: Arguments) -> str:
    power = f"×10^{arguments['e']}" if "e" in arguments else ""
    return f"{_first(arguments)}{power} {arguments.get('u') or arguments.get('ul', '')}".strip()


def _fraction(arguments: Arguments) -> str:
    match _unnamed(arguments):
        case [denominator]:
            return f"1/{denominator}"
        case [whole, numerator, denominator]:
            return f" {whole} {numerator}/{denominator}"
        case parts:
            return "/".join(parts)


def _date(arguments: Arguments) -> str:
    year, month, day = (arguments.get(place, "") for place in "123")
    if re.fullmatch("0?[1-9]|1[0-2]", month):
        month = _MONTHS.split()[int(month) - 1]
    return " ".join(filter(None, [day.lstrip("0"), month, year]))


def _as_of(arguments: Arguments) -> str:
    return arguments.get("alt") or f"{'as' if 'lc' in arguments else 'As'} of {_date(arguments)}"


def _old_style_date(arguments: Arguments) -> str:
    return ", ".join(_unnamed(arguments)[:2])


def _japanese(arguments: Arguments) -> str:
    english, *others = _unnamed(arguments) or [""]
    return f"{english} ({', '.join(others[:2])})"


def _in_other_language(arguments: Arguments) -> str:
    """The title here comes first, but until 2016 the language code did."""
    titles = [value for value in _unnamed(arguments) if not re.fullmatch("[a-z]{2,3}", value)]
    return arguments.get("lt") or "".join(titles[:1])


def _each(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(", "), rule)


_RULES: dict[str, Rule] = {
    **_each("nowrap, nobr, small, smaller, big, large, sc, smallcaps, em, strong, var, math, mvar, abbr, sic", _first),
    **_each("tooltip, ipa, vr, nq, sub, nts, flag, flagcountry, flagu, railgauge, track gauge, keypress", _first),
    **_each("vanchor, visible anchor, not a typo, proper name, marriage, url, format price, formatnum", _first),
    **_each("lang, langx, rtl-lang, transl, transliteration, langue, resize, color, wikt-lang", _last),
    **_each("chem, chem2, linktext", _joined("")),
    **_each("sortname, date, date-, date de naissance, date de décès, unité, nombre, fecha", _joined(" ")),
    **_each("plainlist, plain list, flatlist, flat list, unbulleted list, ubl, hlist", _joined("\n")),
    **_each("bulleted list, collapsible list, ubil", _joined("\n")),
    **_each("quote, blockquote, quotation, cquote, bquote", _quotation),
    **_each("convert, cvt", _quantity),
    **_each("frac, sfrac, fraction", _fraction),
    **_each("birth date, birth date and age, death date, death date and age, bda, dob, dts, film date", _date),
    **_each("start date, start date and age, end date, birth-date, death-date, start-date, end-date", _date),
    **_each("birth year, death year, birth year and age, death year and age", _first),
    **_each("ill, interlanguage link, interlanguage link multi", _in_other_language),
    **_each("circa, c.", _around("c. ")),
    **_each("sup", _around("^")),
    **_each("us$, usd", _around("US$")),
    **_each("nbsp, spaces, space, thinsp", _fixed(" ")),
    **_each("snd, spaced ndash, spaced en dash, spnd, dash", _fixed(" – ")),
    **_each("mdash, mdashb, em dash", _fixed("—")),
    **_each("ndash, en dash", _fixed("–")),
    **_each("·, dot, middot, •, break", _fixed("\n")),
    **{prefix.lower(): _around(f"{prefix} ") for prefix in ("USS", "HMS", "SS", "MV", "RMS", "HMAS")},
    **{mark: _fixed(mark) for mark in ("'", "'s", "=")},
    "' \"": _fixed("'\""),
    "\" '": _fixed("\"'"),
    '-"': _fixed('"'),
    "angbr": _around("⟨", "⟩"),
    "e": _around("×10^"),
    "val": _value,
    "as of": _as_of,
    "nihongo": _japanese,
    "oldstyledate": _old_style_date,
}
