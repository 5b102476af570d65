"""Prepares wikitext for the parser, and defines the marks that the later steps of cleaning share.

Most of a page's markup is references and tags that give no prose. Cutting those first saves most of the
parser's time, and keeps an unclosed tag from swallowing the page. The marks are control characters, which no page may
hold. They stand in the text for links, headings and words that could not be rendered.
"""

import re

LINK_START, LINK_LABEL, LINK_END = "\x01", "\x02", "\x03"
"""A link is its start, the number of its target, the label mark, its words and its end."""
HEADING = "\x04"
"""Opens a heading, once for each level."""
LINE_BREAK = "\x05"
GAP = "\x06"
"""Stands for words that could not be rendered. The sentence or fact around it is left out."""
BOX = "\x07"
"""An unknown template of several lines. It is a side box where it opens a line of prose, and a gap elsewhere."""
SUPERSCRIPT, SUBSCRIPT, SCRIPT_END = "\x0e", "\x0f", "\x10"
FRACTION = "\x11"
"""Opens a fraction, which needs a space if a whole number comes before it."""
NEXT_ITEM = "\x12"
"""Separates the items of a list that a template makes."""
PRONUNCIATION = "\x13"
AS_OF_TODAY = "\x14"
"""An age or a price restated for the day of reading. Like a conversion, it is dropped with the brackets around it.

Outside brackets it is a gap.
"""
TABLE = "\x15"
"""Followed by a number, it holds the place of a table."""
ROW = "\x16"
"""Opens a line that is a finished row of a table."""

CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")
_MARK = re.compile("[\x01-\x07\x0e-\x16](?:(?<=[\x01\x15])\\d*)?")

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Text that is struck out no longer holds, so it goes with the notes and the pictures.
_NO_PROSE = (
    "ref|references|gallery|timeline|imagemap|graph|mapframe|templatedata|includeonly|style|indicator|inputbox"
    "|s|del|strike"
)
_LITERAL = "nowiki|math|chem|ce|pre|source|syntaxhighlight"
_DRAWN = "hiero|score"
_ENCLOSING = f"{_NO_PROSE}|{_LITERAL}|{_DRAWN}"
_OPENING = re.compile(rf"<({_ENCLOSING})(?:[\s/][^<>]*)?>", re.IGNORECASE)
_CLOSING = {name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in _ENCLOSING.split("|")}
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "[]{}|<>'=*#:;_"}
_MAX_FORMULA_CHARS = 80

_TABLE_TAG = re.compile(r"<(/?)(table|caption|tr|th|td)(\s[^<>|]*)?>", re.IGNORECASE)
# Sortable tables hide a key before a value, and its digits would become part of the number.
_SORT_KEY = re.compile(r"<span [^<>]*?(?:display: *none|sortkey)[^<>]*+>[^<>]*+</span>", re.IGNORECASE)
_HTML = (
    "a|abbr|b|bdi|big|blockquote|br|center|cite|code|dd|dfn|div|dl|dt|em|font|h[1-6]|hr|i|ins|kbd|li|mark|noinclude|ol"
    "|onlyinclude|p|poem|q|samp|section|small|span|strong|sub|sup|td|templatestyles|th|tr|tt|u|ul|var|wbr"
    "|table|tbody|thead|tfoot|bdo|caption|data|rb|rp|rt|ruby|time|translate"
)
_TAG = re.compile(rf"<(/?)({_HTML}|{_ENCLOSING})(?:[\s/][^<>]*)?>", re.IGNORECASE)
# What the opening and the closing tag leave in the text.
_TAG_TEXT = {
    **dict.fromkeys(["br", "hr", "div", "dd", "dt"], (LINE_BREAK, LINE_BREAK)),
    **dict.fromkeys(["p", "blockquote"], ("\n\n", "\n\n")),
    "li": ("\n* ", ""),
    "q": ('"', '"'),
    "sup": (SUPERSCRIPT, SCRIPT_END),
    "sub": (SUBSCRIPT, SCRIPT_END),
}
# In `''Emma'''s`, two apostrophes end the italics and the third belongs to the word.
_POSSESSIVE = re.compile(r"('')(?<!'{3})((?:[^'\n]|'(?!')){1,200}+)(?<=\S)'{3}(?=s\b)")
_VARIANTS = re.compile(r"-\{(?!\{)(?:([A-Z-](?:;[A-Z])*)\|)?((?:[^{}]|\{\{[^{}]*\}\})*+)\}-")
_VARIANT = re.compile(r"(?:^|;)\s*((?:zh|sr|kk|ku|uz|gan|crh|shi|tg|iu)(?:-[A-Za-z]+)?)\s*:")
_EMPHASIS = re.compile("''(?:'''|')?(?!')")
_WEB_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^\s\]]*+ ?((?:[^\[\]\n]|\[\[[^\[\]\n]*+\]\])*+)\]")
_UNCLOSED_WEB_LINK = re.compile(r"\[(?<!\[\[)(?=\w+:|//)")
_SWITCH = re.compile("__[A-Z]+__")
_SECTION = re.compile(r"\n==([^=\n][^\n]*)")
_APPENDICES = re.compile(
    "references|notes|footnotes|citations|sources|bibliography|further reading|external links|see also|works cited"
    "|(?:notes|references) and (?:notes|references|sources)|weblinks|einzelnachweise|literatur|siehe auch"
    "|notes et références|liens externes|voir aussi|referencias|enlaces externos|véase también|примечания|ссылки"
)

BRACKETS = re.compile(r"\{\{|\}\}|\[\[|\]\]")


def unmarked(text: str) -> str:
    return _MARK.sub("", text)


def has_words(text: str) -> bool:
    return any(map(str.isalnum, unmarked(text)))


def superscript(text: str) -> str:
    return f"{SUPERSCRIPT}{text}{SCRIPT_END}"


def subscript(text: str) -> str:
    return f"{SUBSCRIPT}{text}{SCRIPT_END}"


def without_hidden(wikitext: str) -> str:
    """Drop comments, references and the like, and escape the text that is not to be read as markup."""
    text = _COMMENT.sub("", CONTROL.sub("", wikitext))
    kept, place, unclosed = [], 0, set()
    while opening := _OPENING.search(text, place):
        name = opening[1].lower()
        kept.append(text[place : opening.start()])
        place = opening.end()
        if opening[0].endswith("/>") or name in unclosed:
            continue
        if closing := _CLOSING[name].search(text, place):
            content, place = text[place : closing.start()], closing.end()
            if name == "nowiki" or (name in _LITERAL.split("|") and len(content) <= _MAX_FORMULA_CHARS):
                kept.append(re.sub(r"&#?\w+;|.", _escape, content.replace("\n", " ")))
            elif name not in _NO_PROSE.split("|"):
                kept.append(GAP)
        else:
            unclosed.add(name)
    return "".join(kept) + text[place:]


def _escape(found: re.Match[str]) -> str:
    return found[0] if len(found[0]) > 1 else found[0].translate(_ESCAPES)


def simplify(wikitext: str) -> str:
    """Remove tags and emphasis, so that only templates, links, headings, lists and tables are left."""
    text = _SORT_KEY.sub("", _without_appendices(f"\n{wikitext}"))
    if "</table>" in text or "</TABLE>" in text:
        text = _TABLE_TAG.sub(_as_wikitable, text)
    text = _TAG.sub(lambda tag: _TAG_TEXT.get(tag[2].lower(), ("", ""))[bool(tag[1])], text)
    text = _VARIANTS.sub(_one_variant, _POSSESSIVE.sub(r"\2&#39;", text))
    text = _WEB_LINK.sub(r"\1", _SWITCH.sub("", _EMPHASIS.sub("", text)))
    # Any other `<` is text, as on the wiki. The parser would search the rest of the page for the end of each.
    return _UNCLOSED_WEB_LINK.sub("&#91;", text).replace("<", "&lt;")


def _one_variant(found: re.Match[str]) -> str:
    """Chinese and some other wikis give a word in several scripts. Take simplified Chinese, or else the first."""
    flags, body = found[1] or "", found[2]
    if set(flags) & set("HT-"):  # These set a rule or the page's title, and show nothing.
        return ""
    _, *parts = _VARIANT.split(body)
    if "R" in flags or not parts:
        return body
    variants = dict(zip(parts[::2], parts[1::2], strict=True))
    return (variants.get("zh-hans") or variants.get("zh-cn") or parts[1]).strip("; ")


def _without_appendices(text: str) -> str:
    lead, *rest = _SECTION.split(text)
    sections = zip(rest[::2], rest[1::2], strict=True)
    kept = (f"\n=={name}{body}" for name, body in sections if not _APPENDICES.fullmatch(name.strip("= ").lower()))
    return lead + "".join(kept)


def _as_wikitable(tag: re.Match[str]) -> str:
    name, attributes = tag[2].lower(), tag[3] or ""
    if tag[1]:
        return "\n|}\n" if name == "table" else ""
    if name in ("th", "td"):
        return f"\n{'!' if name == 'th' else '|'} {attributes} | "
    return {"table": "\n{|", "tr": "\n|-", "caption": "\n|+ "}[name]


def unclosed(wikitext: str) -> int:
    """How many templates and links are opened and never closed."""
    opened: list[str] = []
    for bracket in BRACKETS.findall(wikitext):
        if bracket in ("{{", "[["):
            opened.append(bracket)
        elif opened and opened[-1] + bracket in ("{{}}", "[[]]"):
            opened.pop()
    return len(opened)
