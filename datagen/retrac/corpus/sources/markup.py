"""The steps before and after the wikitext parser.

Most of a page's markup is references, tables and tags that give no prose. Cutting those first saves most of the
parser's time, and keeps an unclosed tag from swallowing the page. Control characters, which no page may hold, mark
places in the text between the steps.
"""

import html
import re
from collections.abc import Iterator

HEADING, LINE_BREAK = "\x04", "\x05"

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")
_MARK = re.compile("\x01\\d*\x02?|[\x02-\x05]")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_NO_PROSE = "ref|references|gallery|timeline|imagemap|score|graph|mapframe|templatedata|includeonly|table|hiero|style"
_LITERAL = "nowiki|math|chem|ce|pre|source|syntaxhighlight"
_OPENING = re.compile(rf"<({_NO_PROSE}|{_LITERAL})\b[^<>]*>", re.IGNORECASE)
_CLOSING = {name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in f"{_NO_PROSE}|{_LITERAL}".split("|")}
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "[]{}|<>'=*#:;_"}
_MAX_FORMULA_CHARS = 80

_TABLE_EDGE = re.compile(r"\n[ :]*(\{\||\|\}(?!\}))")
_HTML = (
    "a|abbr|b|bdi|big|blockquote|center|cite|code|dd|del|dfn|div|dl|dt|em|font|h[1-6]|hr|i|ins|kbd|li|mark|noinclude|ol"
    "|onlyinclude|p|poem|q|s|samp|section|small|span|strike|strong|sub|sup|td|templatestyles|th|tr|tt|u|ul|var|wbr"
)
_TAG = re.compile(rf"</?({_HTML}|br|{_NO_PROSE}|{_LITERAL})\b[^<>\n]*>", re.IGNORECASE)
_TAG_TEXT = {"br": LINE_BREAK, "li": "\n", "p": "\n\n", "blockquote": "\n\n", "div": " "}
_NOTE_LETTER = re.compile(r"<sup>(?<=[\w\])]{2}<sup>)[a-h]</sup>")
_POWER = re.compile(r"<sup>(?=(?:[-−+\d]+|\w)</sup>)")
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

# What is left of brackets and lists of names once their pronunciations and notes are gone.
_HOLES = [
    ("(", re.compile(r"\((?:[ ,;:]|or (?=[,;)]))+"), "("),
    (")", re.compile(r"[ ,;:]{1,8}\)"), ")"),
    ("()", re.compile(r"(?<= )\(\) ?"), ""),
    (" ,", re.compile(r"(?:[,;]? ,)+"), ","),
    (" ;", re.compile(r"(?:[,;]? ;)+"), ";"),
    (" .", re.compile(r",?(?<!\.) \.(?= [^.]|$)"), "."),
]
_BRACKETS = re.compile(r"\{\{|\}\}|\[\[|\]\]")


def without_hidden(wikitext: str) -> str:
    """Drop comments, references and the like, and escape the text that is not to be read as markup."""
    text = _COMMENT.sub("", _CONTROL.sub("", wikitext))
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
        else:
            unclosed.add(name)
    return "".join(kept) + text[place:]


def _escape(found: re.Match[str]) -> str:
    return found[0] if len(found[0]) > 1 else found[0].translate(_ESCAPES)


def simplify(wikitext: str) -> str:
    """Leave the parser only templates, links, headings and lists."""
    text = "".join(_outside_tables(_without_appendices(f"\n{wikitext}")))
    text = _TAG.sub(lambda tag: _TAG_TEXT.get(tag[1].lower(), ""), _POWER.sub("^", _NOTE_LETTER.sub("", text)))
    text = _WEB_LINK.sub(r"\1", _SWITCH.sub("", _EMPHASIS.sub("", text)))
    return _UNCLOSED_WEB_LINK.sub("&#91;", text)


def _without_appendices(text: str) -> str:
    lead, *rest = _SECTION.split(text)
    sections = zip(rest[::2], rest[1::2], strict=True)
    kept = (f"\n=={name}{body}" for name, body in sections if not _APPENDICES.fullmatch(name.strip("= ").lower()))
    return lead + "".join(kept)


def _outside_tables(text: str) -> Iterator[str]:
    # A table that a template closes seems never to end, so a heading ends it too.
    for section in re.split(r"(?=\n==)", text):
        depth = place = 0
        for edge in _TABLE_EDGE.finditer(section):
            if not depth:
                yield section[place : edge.start()] + "\n"
            depth, place = max(0, depth + (1 if edge[1] == "{|" else -1)), edge.end()
        if not depth:
            yield section[place:]


def unclosed(wikitext: str) -> int:
    """How many templates and links are opened and never closed."""
    opened: list[str] = []
    for bracket in _BRACKETS.findall(wikitext):
        if bracket in ("{{", "[["):
            opened.append(bracket)
        elif opened and opened[-1] + bracket in ("{{}}", "[[]]"):
            opened.pop()
    return len(opened)


def paragraphs(rendered: str) -> str:
    """Paragraphs and headings with blank lines between, and list items a line each. Empty sections are left out."""
    blocks: list[str] = []
    headings: list[tuple[int, str]] = []
    joiner = "\n\n"
    for line in rendered.replace(LINE_BREAK, " ").split("\n"):
        line = line.strip()
        bare = line.lstrip(f"{HEADING}*#:; ")
        # A line that starts with a bar is a row of a table that a template opened.
        text = "" if bare.startswith(("|", "!", "----")) else tidy(bare)
        if line.startswith(HEADING):
            level = line.count(HEADING)
            headings = [*(heading for heading in headings if heading[0] < level), (level, text)]
        elif not any(map(str.isalnum, unmarked(text))):
            joiner = "\n\n"
        else:
            if headings:
                blocks += [f"\n\n{heading}" for _, heading in headings if heading]
                headings, joiner = [], "\n\n"
            if line.startswith(("*", "#", ":", ";")):
                blocks.append(("\n" if joiner == " " else joiner) + ("- " if line[0] in "*#" else "") + text)
                joiner = "\n"
            else:
                blocks.append(joiner + text)
                joiner = " "
    return "".join(blocks).strip()


def tidy(line: str) -> str:
    line = " ".join(html.unescape(_BRACKETS.sub("", line)).split())
    for sign, hole, filling in _HOLES:
        if sign in line:
            line = hole.sub(filling, line)
    return line.strip()


def unmarked(text: str) -> str:
    return _MARK.sub("", text)
