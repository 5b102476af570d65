"""Finds the sentences in which a page says something of its own subject and of one other thing.

A statement is definite if its phrase is in `phrases.toml`, as "born in" is, or if it is an event with a year, or if it
is a border with a direction. Other statements, such as "made three voyages to", are listed too. They can describe the
page's subject, but `prose.py` never hides their object, since such a question would have many right answers.
"""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from datagen.retrac.questions.passages import sentences_of, without_brackets
from datagen.retrac.questions.wording import GAP, MONTH, PREPOSITION
from datagen_formats.articles import without_qualifier

_TABLE = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text("utf-8"))
ONE_VALUED = frozenset(_TABLE["one_valued"])
_PHRASES = ONE_VALUED | frozenset(_TABLE["many_valued"])
PRONOUNS = {"he": ("he", "his"), "she": ("she", "her"), "it": ("it", "its")}
SUBJECT_NOUNS = frozenset(_TABLE["subject_nouns"])

_SENTENCE_CHARS = range(20, 600)
_DAY = rf"(?:(?:{MONTH}|\d\d?(?:st|nd|rd|th)?|early|late|the \w+ of) ?,? +)*"
_DATE = rf"(?:[Ii]n|[Oo]n) +{_DAY}(?P<year>1\d{{3}}|20\d\d)\b(?![-–/])"
_NAME = r"[A-ZÀ-Þ][\w.-]*(?: [A-ZÀ-Þ][\w.-]*)*"
_PAST = r"[a-z]{3,}ed|born|built|written|went|came|flew|fled|won|led|met|wrote|left|sent|sold|fought"
_HEADS = "|".join(sorted({phrase.split()[0] for phrase in [*_PHRASES, *_TABLE["borders"]]}))
# A verb or a noun, perhaps a date, and perhaps a preposition: "born on 3 May 1840 in".
_PHRASE = re.compile(rf"\b(?P<head>{_PAST}|{_HEADS})(?: {_DATE},?)?(?: (?P<preposition>{PREPOSITION}))? +(?:the +)?")
_SUBJECT = re.compile(
    rf"(?:^|(?<=, )|(?<=\d )|(?<= and )|(?<= but ))(?:[Tt]he ([a-z]+)|(?:[Tt]he )?({_NAME}|he|she|it))(?=[ ,])(?! of )"
)
_HELPERS = (
    r"(?: (?:is|was|has|had|been|also|then|later|first|now|grew|gained|declared|became|its|shares|land|an?|\w+ly))*"
)
# What may stand between a subject and its phrase: helping words, an earlier verb and "and", or "is the largest".
_DIRECT = re.compile(rf"(?:,(?:[^,]|,\d)*,)?{_HELPERS} ")
_JOINED = re.compile(rf".* and{_HELPERS} |(?:,[^,]*,)? (?:is|was) (?:an?|the) [^.]*, ")
_DEFINING = re.compile(rf" (?:is|was|became) (?:the|an?)(?: (?!{PREPOSITION} )[\w'-]+,?){{0,7}} ")
# Any words in lower case that lead from the subject straight to a name: "made three voyages to the".
_WORD = r"(?!and |or |but )[a-z'-]+"
_VERB_PHRASE = re.compile(rf"(?: {_WORD}){{0,7}}? (?P<phrase>{_WORD} {PREPOSITION}|{_PAST})(?: +the)? +(?=[A-Z])")
# These bring in another subject, or deny or doubt what follows.
_UNSAFE = re.compile(
    r"\b(?:who\w*|which|that|where|when|while|his|her|their|not?|never|nor|almost|nearly|may|might|would|could|if"
    r"|said|believed|thought|probably|possibly|perhaps|reputedly|allegedly|supposedly)\b|[;:\"“]"
)
_STANDS_ALONE = re.compile(rf" ?(?:[,.;]|$)| (?:{PREPOSITION}|and|who|which|where|when|as) ")
_LIST_GOES_ON = re.compile(r"(?: ?,(?: [^,.]{1,30},)*(?: [^,.]{1,30})?)? +(?:and|or) +(?:the +|later +)?[A-Z]")
_COMPASS = r"(?:north|south)(?:-?(?:east|west))?|east|west"
_DIRECTIONS = rf"(?:to|in|on) (?:the|its) (?P<directions>(?:(?:,? and |, )?(?:{_COMPASS})\b)+)"
# One item of "Chad to the west, Egypt and Libya to the north", and of "to the west by Chad, and to the north by Egypt".
_BORDER = re.compile(rf"(?:,? (?:and )?(?:by |with )?(?:the )?)?(?P<name>.+?) {_DIRECTIONS}")
_BORDER_TURNED = re.compile(
    rf"[,;]? (?:and )?{_DIRECTIONS} by (?:the )?(?P<name>.+?)(?=,? (?:and )?(?:to|in|on) the (?:{_COMPASS})|[.;])"
)
_REGIONS = rf"(?: ?, +{_NAME})*"


class Statement(NamedTuple):
    subject: str
    """The name, pronoun or noun by which the sentence calls the page's subject."""
    phrase: str
    link: str
    """The title that follows the phrase. It is empty where that is a list, or something with no page."""
    year: int | None
    sentence: str


def statements_in(text: str, title: str, links: Iterable[str]) -> Iterator[Statement]:
    """What a text says of the subject of this title. Any pronoun is taken to mean that subject."""
    own = {*own_name(title).split(), *PRONOUNS, *map(str.title, PRONOUNS)}
    names = {without_qualifier(link): link for link in sorted(links, key=lambda link: -len(without_qualifier(link)))}
    for sentence in sentences_of(text):
        if len(sentence) in _SENTENCE_CHARS and sentence.endswith("."):
            plain = without_brackets(sentence)
            for subject, called in _subjects(plain, own):
                for found, year in _phrases(plain, subject):
                    yield from (Statement(called, *said, sentence) for said in _definite(plain, found, year, names))
                if verb_phrase := _VERB_PHRASE.match(plain, subject.end()):
                    link, _ = _object_at(plain[verb_phrase.end() :], names, is_place=False)
                    if link and not _UNSAFE.search(verb_phrase[0]):
                        yield Statement(called, verb_phrase["phrase"], link, None, sentence)


def _definite(
    sentence: str, found: re.Match[str], year: int | None, names: dict[str, str]
) -> Iterator[tuple[str, str, int | None]]:
    """The phrase, the link and the year of each definite statement that this phrase begins."""
    if found["head"] in _TABLE["borders"]:
        yield from ((f"borders{GAP}to the {way}", link, None) for link, way in _borders(sentence, found, names))
        return
    phrase = " ".join(filter(None, found.group("head", "preposition")))
    link, rest = _object_at(sentence[found.end() :], names, is_place=found["preposition"] in ("in", "at"))
    dated = found if found["year"] else re.match(rf"{_REGIONS} ?,? +{_DATE}", rest)
    year = int(dated["year"]) if dated else year
    if link is not None and (phrase in _PHRASES or (year and _is_verb(found["head"]))):
        yield phrase, link, year


def own_name(title: str) -> str:
    """The part of a title that names its subject: "Henry II" of "Henry II of England"."""
    return re.split(r",| of | in ", without_qualifier(title).removeprefix("The "))[0]


def _subjects(sentence: str, own: Collection[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Each place where the page's subject opens a clause, and what it is called there."""
    for subject in _SUBJECT.finditer(sentence):
        noun, name = subject.groups()
        # A first sentence often adds middle names to those of the title.
        matching = [word for word in (name or "").split() if word in own]
        if noun in SUBJECT_NOUNS or (
            name and (matching == name.split() or (matching[1:] and name.endswith(matching[-1])))
        ):
            yield subject, noun or name


def _phrases(sentence: str, subject: re.Match[str]) -> Iterator[tuple[re.Match[str], int | None]]:
    """The phrases that are said of a subject, each with the year that opens its clause, if one does."""
    opening = sentence[0].lower() + sentence[1 : subject.start()]
    # "Born in Leeds, she ...".
    if (first := _PHRASE.match(opening)) and _is_verb(first["head"]):
        yield first, None
    dated = re.fullmatch(rf"{_DATE},? ", opening)
    for found in _PHRASE.finditer(sentence, subject.end()):
        if _UNSAFE.search(between := sentence[subject.end() : found.start()]):
            break
        if _DIRECT.fullmatch(between):
            yield found, int(dated["year"]) if dated else None
        elif _DEFINING.fullmatch(between) or (_JOINED.fullmatch(between) and _is_verb(found["head"])):
            yield found, None


def _is_verb(word: str) -> bool:
    return word in _TABLE["borders"] or bool(re.fullmatch(_PAST, word))


def _borders(sentence: str, phrase: re.Match[str], names: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each direction in the list of borders that follows a phrase, with its link if it has exactly one."""
    is_turned = _BORDER_TURNED.match(sentence, phrase.end("head"))
    pattern, position = (_BORDER_TURNED, phrase.end("head")) if is_turned else (_BORDER, phrase.end())
    while item := pattern.match(sentence, position):
        link, directions = names.get(item["name"].strip(), ""), re.findall(_COMPASS, item["directions"])
        yield from ((link if len(directions) == 1 else "", direction) for direction in directions)
        position = item.end()


def _object_at(text: str, names: dict[str, str], is_place: bool) -> tuple[str | None, str]:
    """The link with which a text begins, and what follows it. A date is no object at all, and gives None.

    Of "Marton, Yorkshire, England", the link is the first that has a page.
    """
    if re.match(rf"\d|{MONTH} ", text):
        return None, text
    while True:
        for name, link in names.items():
            if text.startswith((name, name.lower())) and _STANDS_ALONE.match(text, len(name)):
                return "" if _LIST_GOES_ON.match(text, len(name)) else link, text[len(name) :]
        unlinked = re.match(rf"{_NAME}( ?, +(?:the +)?)?", text)
        if not (unlinked and unlinked[1] and is_place):
            return "", text[unlinked.end() - len(unlinked[1] or "") :] if unlinked else ""
        text = text[unlinked.end() :]
