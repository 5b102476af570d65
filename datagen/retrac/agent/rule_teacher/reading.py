"""What an opened page shows of a node's clues, in words fit for the teacher's reasoning and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from datagen.retrac.questions.predicates import fact_in_range, fact_names, padded, values_of, years_in, years_of
from datagen.retrac.questions.templates import listed, quoted, span
from datagen.retrac.tools.tool_text import Page
from datagen_formats.questions import Clue, InCategory, InRange, LinksTo, Mentions


@dataclass(frozen=True)
class Verdict:
    fits: bool
    grounds: str
    certain: bool = True
    """False where the page may fit after all, in a part that was not shown."""


def examine(page: Page, clues: Sequence[Clue], titles: Mapping[int, str]) -> Verdict:
    """Judge a hit of the search for these clues. What the search has tested cannot count against it."""
    verdicts = [verdict for clue in clues if (verdict := _examine(page, clue, titles))]
    if against := [verdict for verdict in verdicts if not verdict.fits]:
        return max(against, key=lambda verdict: verdict.certain)
    grounds = [verdict.grounds for verdict in verdicts]
    if shown := [quoted(title) for title in _plain_links(clues, titles) if title in page.links]:
        grounds.append(f"it links to {listed(shown)}")
    return Verdict(True, "; ".join(grounds) or "the search lists it")


def _plain_links(clues: Sequence[Clue], titles: Mapping[int, str]) -> list[str]:
    return [
        titles[clue.child] for clue in clues if isinstance(clue, LinksTo) and not clue.field and clue.child in titles
    ]


def _examine(page: Page, clue: Clue, titles: Mapping[int, str]) -> Verdict | None:
    match clue:
        case InCategory(category) if category in page.categories:
            return Verdict(True, f"it is in the category {quoted(category)}")
        case Mentions(phrase) if any(padded(phrase) in padded(passage.text) for passage in page.passages):
            return Verdict(True, f"it has the phrase {quoted(phrase)}")
        case LinksTo(child, field) if field and child in titles:
            fits = fact_names(field, titles[child], page.facts)
            return _of_fact(page, field, fits, "" if fits else f", not {titles[child]}")
        case InRange(field=""):
            years = [year for passage in page.passages for year in years_in(passage.text) if year in years_of(clue)]
            if years:
                return Verdict(True, f"it mentions the year {years[0]}")
            return Verdict(False, f"none of the passages shown has a year {span(clue)}", certain=False)
        case InRange(field=field):
            fits = fact_in_range(clue, page.facts)
            return _of_fact(page, field, fits, f", which is {'' if fits else 'not '}{span(clue)}")
    return None


def _of_fact(page: Page, field: str, fits: bool, remark: str) -> Verdict:
    if values := values_of(field, page.facts):
        return Verdict(fits, f"under {quoted(field)} it gives {listed(values)}{remark}")
    return Verdict(False, f"it shows nothing under {quoted(field)}", certain=False)


def goal_for(clues: Sequence[Clue], titles: Mapping[int, str], attribute: str = "") -> str:
    """`visit` ranks passages by the goal's words, so the goal holds few words but those being looked for."""
    fields = [clue.field for clue in clues if isinstance(clue, LinksTo | InRange)]
    fields = [quoted(field) for field in dict.fromkeys([*fields, attribute]) if field]
    wanted = [f"the entr{'ies' if fields[1:] else 'y'} for {listed(fields)}"] if fields else []
    if decade := next((clue for clue in clues if isinstance(clue, InRange) and not clue.field), None):
        years = years_of(decade)[:50]
        wanted.append(f"any of {', '.join(map(str, years))}")
    else:
        wanted += [f"the link to {quoted(title)}" for title in _plain_links(clues, titles)]
        wanted += [f"the phrase {quoted(clue.phrase)}" for clue in clues if isinstance(clue, Mentions)]
    return f"Find {listed(wanted)}" if wanted else "Find what the page is about"
