"""Finds the answer in a model's reply, and tells an answer from a refusal or a placeholder."""

import re
from contextlib import suppress

import msgspec

_OPEN, _CLOSE = re.compile("<answer>", re.IGNORECASE), re.compile("</answer>", re.IGNORECASE)
_CONFIDENCE = re.compile(r"<confidence>[^<]*</confidence>")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_THE_ANSWER = r"(?:(?:final|correct|exact) )?answer(?: to (?:the|this|your) question)?"
# The phrase has to open a sentence, so that "I doubt that the answer is X" announces nothing.
_ANNOUNCEMENT = re.compile(
    r"(?:^|[.!] )[^\w\n\"]{0,8}"
    r"(?:(?:so|thus|therefore|hence|in (?:conclusion|summary|short)|based on [^,.\n]{1,60}),? )?"
    rf"(?:(?:the|my) )?{_THE_ANSWER}"
    r"[*_]{0,2}(?: is\b[*_]{0,2}:?|:|$)(?:[*_]{1,2}(?=\s))?\s*",
    re.IGNORECASE | re.MULTILINE,
)
# Inside a sentence, the phrase has to open a clause or follow a word of conclusion, for the same reason.
_CONCLUSION = re.compile(
    r"(?:[,;:–—]|\b(?:so|thus|therefore|hence|(?:means|meaning|shows|confirms?|concludes?)(?: that)?)) ?"
    rf"(?:the|my) {_THE_ANSWER} (?:is|must be)\b:?\s*",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?:,? because|, (?:since|according to|as (?:stated|shown|confirmed))) ")
_UNCERTAINTY = re.compile(
    r"(?i)\b(?:if|unless|whether|assum\w+|suppos\w+|provided|depend\w*|either|or|maybe|perhaps|possibl[ey]|probably"
    r"|(?:un)?likely|might|(?-i:may)|could|would|seems?|guess\w*|think|believe|doubt\w*|unsure|uncertain|unclear"
    r"|cannot|unable|some|claims?)\b"
    r"|(?:\b(?:not|never|nothing|no \w+)|n't) (?:\w+ )?(?:sure|certain|clear|mean|show|confirm|conclude)"
)
# After an answer, these words may take it back.
_RESERVATION = re.compile(
    r"(?i)\b(?:but|however|(?:al)?though|yet|whereas|while|otherwise|else|instead|alternativ\w+|also|too|as well"
    r"|another|other|again|actually|wait|no|not|wrong|equal\w*|answers?)\b|n't"
)
# Any name, number or list item after an answer may be a second candidate.
_POSSIBLE_RIVAL = re.compile(r"\b(?!(?:I|It|Its|The|This|That|These|They|Both|Let)\b)[A-Z]|\d|^\s*[-*•] ", re.MULTILINE)
# A full stop after a short word may belong to an abbreviation, as in "St. Louis".
_ANNOUNCEMENT_END = re.compile(
    r"(?:(?<=\w[a-z\d]{3})(?<!Sept|Prof|Capt|Corp|Dept|Univ)|(?<=\*\*))\.\s|\n\s*\n|\n[*_]*(?:Confidence|Sources?)\b"
)
_LONGEST_SENTENCE = 1000
_BOLD_ENDING = re.compile(r"(?:^|[.\n])([^.\n]*) (?:is|was) \*\*([^*\n]+)\*\*\.?$")
_DOUBT = re.compile(r"(?i)\b(?:or|not|nor|if|also|another|other|maybe|perhaps|guess|option|candidate|possib\w+)\b|n't")
_ALTERNATIVE = re.compile(r"(?i)(?:\W{0,8}(?:or|alternatively)|[ ,(]{1,4}(?:maybe|perhaps|possibly))\b[^\n]*")
_EARLIER_CANDIDATE = re.compile(r"(\w+)\W{0,3} or $")

_PLACEHOLDER = re.compile(
    r"|none|null|nil|n/a|unknown|unclear|undetermined|inconclusive|unanswerable|tbd|todo|unsure|don't know"
    r"|(?:the |your |final |insert )*answer(?: goes)?(?: here)?|no (?:idea|(?:\w+ )?(?:answer|information|results?))"
    r"(?: (?:was |is )?(?:found|available|yet))?|not (?:yet )?(?:found|known|available|determined|specified|applicable)"
    r"|(?:unknown|none) (?:yet|so far|found)|unknown ?[(:;,–—-] ?.*"
)
_VERBS = r"(?:know|determin|find|found|answer|help|assist|identif|provid|confirm|verif|locat|tell|say|establish)"
_REFUSAL = re.compile(
    r"(?:(?:i'?m |i am )?sorry|i apologi[sz]e|unfortunately|as an ai[^,]{0,30}|(?:based on|after) [^,]{1,80})?[,.]? ?"
    # Without a subject, "Don't Know Why" and "Can't Help Falling in Love" are titles.
    r"(?:but )?(?:(?:i|we|it|this|the (?:answer|question))(?: am|'m| was| is| have)? |(?!\w+n't))(?:still )?"
    r"(?:(?:can ?not|can't|could ?n[o']t|do ?n[o']t|did ?n[o']t|won't|unable to|not (?:been )?able to|failed to)"
    rf" (?:\w+ly |be )?(?:{_VERBS}|have (?:enough|sufficient|access|th))|not (?:sure|certain)\b"
    r"|(?:there is )?(?:not enough|insufficient) (?:information|evidence|data))"
)
_NO_ANSWER = re.compile(r"\bi (?:can ?not|can't|am unable to) (?:determine|find|provide) (?:the|an) answer[^.]*$")
_GUESS = re.compile(r"\b(?:but|however),? (?!i (?:can|could|will|do))|\bbest guess\b")
_NEXT_STEP = re.compile(
    r"(?:^|[.!:] )(?:(?:ok|okay|now|next|first),? )?(?:let me|let's|i'll|i will|i (?:still )?need to|i'm going to)"
    r" (?:now |first )?(?:search|look|check|visit|try|verify|open|find|continue|read)\b[^.!]{0,200}[.!]*$"
)


class _JsonReply(msgspec.Struct):
    answer: str | int | float


def stated_answer(reply: str) -> str:
    """The text that a reply offers as its answer, even if that text is a refusal or a placeholder.

    It is what stands in `<answer>` tags, in `\\boxed{}`, after "the answer is", in JSON or in bold, or else all of it.
    Several different answers are joined with "or", so that the last one never counts alone.
    """
    reply = _CONFIDENCE.sub("", reply.rpartition("</think>")[2]).strip()
    if reply.startswith("<think>"):
        return ""
    offers = _in_tags(reply) or _BOXED.findall(reply) or _announced(reply) or _concluded(reply)
    offers = offers or _in_sentence(reply) or [reply]
    offers = list(dict.fromkeys(offer.strip() for offer in offers))
    # A model that repeats its instructions writes "<answer>...</answer>" or "between <answer> and </answer>".
    meant = [offer for offer in offers if offer != "and" and not _PLACEHOLDER.fullmatch(_plain(offer))]
    return " or ".join(meant) if meant else offers[-1]


def is_non_answer(answer: str) -> bool:
    """Whether the text is a placeholder, a refusal with no guess, or a plan for the next step."""
    text = _plain(answer)
    if _PLACEHOLDER.fullmatch(text) or _NEXT_STEP.search(text[-300:]):
        return True
    if refusal := _REFUSAL.match(text):
        return not _GUESS.search(text, refusal.end())
    # A reply may tell what it tried, and give up only in its last paragraph.
    ending = _plain(answer.strip().rpartition("\n\n")[2])
    refusal = _REFUSAL.match(ending)
    gives_up = (refusal and ending.startswith(" any", refusal.end())) or _NO_ANSWER.search(ending[-300:])
    return bool(gives_up) and not _GUESS.search(ending)


def answer_in(reply: str) -> str | None:
    """The answer that a reply gives, or None if it gives none."""
    answer = stated_answer(reply)
    return None if is_non_answer(answer) else answer


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split()).strip(" .…?*_\"'`[]<>{}-–—")


def _in_tags(reply: str) -> list[str]:
    """A tag that is never closed counts only if no other is, since a stop sequence may have cut the reply there."""
    pieces = [_CLOSE.split(piece, maxsplit=1) for piece in _OPEN.split(reply)[1:]]
    closed = [piece for piece in pieces if len(piece) == 2]
    if not closed:
        return [piece[0] for piece in pieces[-1:]]
    earlier = _EARLIER_CANDIDATE.findall(_OPEN.split(reply, maxsplit=1)[0][-100:])
    return [*earlier, *(inside for inside, _ in closed), *_alternative(closed[-1][1])]


def _announced(reply: str) -> list[str]:
    offers = []
    for piece in _ANNOUNCEMENT.split(reply)[1:]:
        offer, *rest = _ANNOUNCEMENT_END.split(piece, maxsplit=1)
        offers += [_bare(offer), *_alternative("".join(rest))]
    return offers


def _in_sentence(reply: str) -> list[str]:
    """The answer of a reply that concludes once, as in "The page names it, so the answer is Nile."

    There is none if the sentence opens with a condition or a doubt, or if anything after it weakens the answer.
    """
    before, *conclusions = _CONCLUSION.split(reply)
    if len(conclusions) != 1:
        return []
    opening = _ANNOUNCEMENT_END.split(before[-_LONGEST_SENTENCE:])[-1]
    offer, *rest = _ANNOUNCEMENT_END.split(conclusions[0], maxsplit=1)
    # The words of conclusion are searched too, so that "this does not mean the answer is" keeps its "not mean".
    phrase = reply[len(before) : len(reply) - len(conclusions[0])]
    is_hedged = _UNCERTAINTY.search(opening + phrase) or "answer is" in before.casefold() or _weakens("".join(rest))
    return [] if is_hedged else [_bare(offer)]


def _bare(offer: str) -> str:
    """The answer without its bold marks, and without a reason after it unless that reason holds a reservation."""
    answer, *reason = _REASON.split(offer, maxsplit=1)
    text = offer if reason and _weakens(reason[0]) else answer
    return re.sub(r"^(?:\*\*)?([^*]+)\*\*\.?$", r"\1", text.strip())


def _weakens(following: str) -> bool:
    """Whether the text after an answer may hedge it. In doubt, it does."""
    return any(pattern.search(following) for pattern in (_UNCERTAINTY, _RESERVATION, _POSSIBLE_RIVAL))


def _concluded(reply: str) -> list[str]:
    """The `answer` of a JSON object, or the only bold words of a reply whose last sentence ends "is **Nile**"."""
    if "{" in reply[:10]:
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            text = reply.removeprefix("```json").strip("`")
            return [str(msgspec.json.decode(text, type=_JsonReply).answer)]
    bold = _BOLD_ENDING.search(reply[-300:]) if reply.count("**") == 2 else None
    return [bold[2]] if bold and not _DOUBT.search(bold[1]) else []


def _alternative(following: str) -> list[str]:
    """A second candidate that comes right after the answer, as in "<answer>Nile</answer>, or else the Congo"."""
    found = _ALTERNATIVE.match(following)
    return [re.sub(r"(?i)^\W*(?:or\b)?", "", found[0])] if found else []
