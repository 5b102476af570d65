"""An entity's facts as an article. Each fact has a few wordings, and each link stands in a sentence."""

from random import Random

from datagen.retrac.corpus.fiction.world import Entity, pick
from datagen_formats.articles import Article, Fact

# In the order of telling. `{It}` is a pronoun or a short name, `{its}` a possessive, `{x}` the fact's value.
_STORY = {
    "born": ("{It} was born in {x}.", "The parish register records {its} birth in {x}."),
    "birthplace": ("{It} was a native of {x}.", "{Its} birthplace was {x}, where the family kept a shop.",
                   "{It} came from {x}, and was the youngest child of a large household."),
    "education": ("{It} studied at {x}.", "A scholarship paid for {its} studies at {x}.", "{It} was educated at {x}."),
    "teacher": ("{It} was a pupil of {x}.", "{Its} most important teacher was {x}.", "{It} trained under {x}."),
    "workplace": ("{It} worked at {x}.", "For many years {it} held a post at {x}."),
    "notable work": ("{Its} best-known work is {x}.", "{Its} reputation rests chiefly on {x}."),
    "member of": ("{It} was a member of {x}.", "In middle life {it} was elected to {x}.", "{It} belonged to {x}."),
    "place of death": ("{It} retired to {x} and died there.", "{Its} life ended in {x}, after a short illness."),
    "died": ("{It} died in {x}.", "{Its} death, in {x}, was widely reported."),
    "composer": ("{It} was composed by {x}.", "The music is by {x}.", "{x} wrote the score."),
    "painter": ("{It} is the work of {x}.", "The canvas is signed by {x}."),
    "author": ("{It} was written by {x}.", "{Its} author was {x}.", "{x} spent several years writing it."),
    "architect": ("{It} was designed by {x}.", "The plans were drawn by {x}."),
    "premiered": ("{It} was first performed in {x}.", "The premiere took place in {x}."),
    "completed": ("{It} was completed in {x}.", "The last touches were added in {x}."),
    "published": ("{It} was published in {x}.", "The first edition appeared in {x}."),
    "opened": ("{It} was opened in {x}.", "Traffic first crossed it in {x}."),
    "venue": ("{It} had its first night at {x}.", "The original production was staged at {x}."),
    "publisher": ("{It} was published by {x}.", "The manuscript was accepted by {x}, which still prints it."),
    "collection": ("{It} hangs in {x}.", "After several sales it entered {x}, where it remains."),
    "setting": ("{It} is set in {x}.", "The story unfolds in {x}.", "Most of the action takes place in {x}."),
    "depicts": ("{It} depicts {x}.", "The background is a view of {x}."),
    "observations": ("{It} draws on observations made at {x}.", "{Its} figures come from the logbooks of {x}."),
    "dedicatee": ("{It} is dedicated to {x}.", "{It} bears a dedication to {x}."),
    "founded": ("{It} was founded in {x}.", "{Its} founding charter dates from {x}."),
    "location": ("{It} is located in {x}.", "{It} stands near the centre of {x}."),
    "crosses": ("{It} crosses {x}.", "{It} carries a road over {x}."),
    "province": ("{It} lies in {x}.", "{It} is governed as part of {x}."),
    "river": ("{It} stands on {x}.", "{Its} oldest streets run down to {x}."),
    "source": ("{It} rises in {x}.", "{Its} source is in the hills of {x}."),
    "capital": ("{Its} capital is {x}.", "{It} is governed from {x}."),
    "trading partner": ("{It} trades chiefly with {x}.", "Most of {its} goods are sent to {x}."),
    "director": ("{It} was once directed by {x}.", "{Its} best-remembered director was {x}."),
    "population": ("{It} has a population of {x}.", "The last census counted {x} inhabitants."),
    "area": ("{It} covers {x} square kilometres.",),
    "length": ("{It} is {x} kilometres long.", "{Its} course runs for {x} kilometres."),
    "students": ("{It} has {x} students.", "There are {x} students on {its} rolls."),
    "members": ("{It} has {x} members.", "{Its} statutes fix the membership at {x}."),
    "exhibits": ("{It} holds {x} exhibits.", "{Its} catalogue lists {x} exhibits."),
    "seats": ("{It} has {x} seats.", "The auditorium seats {x}."),
    "pages": ("{It} runs to {x} pages.", "The standard edition has {x} pages."),
    "span": ("{It} spans {x} metres.", "From bank to bank it measures {x} metres."),
}  # fmt: skip
_PLACE_IN_STORY = {name: place for place, name in enumerate(_STORY)}

# What an article says of those whose facts name it.
_MENTIONS = {
    "teacher": ("{It} taught {x}.", "{It} gave lessons to {x}."),
    "composer": ("{It} also composed {x}.",),
    "painter": ("{It} also painted {x}.",),
    "author": ("{It} also wrote {x}.",),
    "architect": ("{It} also designed {x}.",),
    "birthplace": ("{It} was the birthplace of {x}.", "A plaque in the square honours {x}."),
    "setting": ("{It} is the setting of {x}.",),
    "location": ("Visitors come to see {x}.", "{It} is home to {x}."),
    "education": ("{It} has educated, among others, {x}.",),
    "member of": ("{It} once counted {x} among its members.",),
    "workplace": ("{It} once employed {x}.",),
    "venue": ("{It} gave the premiere of {x}.",),
    "collection": ("{It} owns {x}.",),
    "publisher": ("{It} brought out {x}.",),
    "province": ("The road from the coast leads to {x}.",),
    "river": ("{It} flows past {x}.",),
}
_LEADS = {
    "person": ("{title} ({born}–{died}) was {a} {noun}, remembered for {one} and {two}.",
               "{title} ({born}–{died}) was {a} {noun} who won fame with {one}, and later turned to {two}."),
    "work": ("{title} is {a} {noun}, noted for its {one} and {two}.",
             "{title} is {a} {noun} whose {one} and {two} have often been imitated."),
    "place": ("{title} is {a} {noun} known for its {one} and {two}.",
              "{title} is {a} {noun}. Travellers remark on its {one} and its {two}."),
    "institution": ("{title} is {a} {noun} known for its {one} and {two}.",
                    "{title} is {a} {noun}, long associated with {one} and {two}."),
}  # fmt: skip
_TAKES_THE = ("River ", "Academy", "Society", "Circle", "Museum", "Gallery", "Theatre", "Playhouse", "Observatory")


def write_article(entity: Entity, rng: Random) -> Article:
    kind = entity.kind
    values = {name: str(year) for name, year in entity.years.items()}
    values |= {name: f"{size:,}" for name, size in entity.sizes.items()}
    spoken = values | {name: _in_a_sentence(other) for name, other in entity.links.items()}
    values |= {name: other.title for name, other in entity.links.items()}
    order = sorted(values, key=_PLACE_IN_STORY.__getitem__)
    told = [(pick(rng, _STORY[name]), spoken[name]) for name in order]

    linked = list(entity.links.values())
    for name, others in entity.cited_by.items():
        if name in _MENTIONS and (others := [other for other in others if other not in linked][:2]):
            told.append((pick(rng, _MENTIONS[name]), " and ".join(map(_in_a_sentence, others))))
            linked += others

    one, two = rng.sample(kind.traits.split("|"), 2)
    a = "an" if kind.noun[0] in "aeiou" else "a"
    lead = pick(rng, _LEADS[kind.family]).format(
        title=_in_a_sentence(entity), a=a, noun=kind.noun, one=one, two=two, **entity.years
    )
    return Article(
        title=entity.title,
        text="\n\n".join([lead[0].upper() + lead[1:], *_paragraphs(entity, told)]),
        links=tuple(dict.fromkeys(other.title for other in linked)),
        categories=(kind.category,),
        redirects=(entity.redirect,),
        facts=tuple(Fact(name, values[name]) for name in order),
    )


def _in_a_sentence(entity: Entity) -> str:
    title = entity.title
    return f"the {title}" if title.startswith(_TAKES_THE) or title.endswith(_TAKES_THE) else title


def _paragraphs(entity: Entity, told: list[tuple[str, str]]) -> list[str]:
    """Four sentences each. A paragraph names its subject first, and then uses the pronoun."""
    if entity.kind.family == "person":
        name, (it, its) = entity.name, ("she", "her") if entity.woman else ("he", "his")
    else:
        name, it, its = f"The {entity.kind.noun}", "it", "its"
    opening = {"It": name, "Its": f"{name}'s", "it": it, "its": its}
    later = opening | {"It": it.capitalize(), "Its": its.capitalize()}
    sentences = [wording.format(x=x, **(later if n % 4 else opening)) for n, (wording, x) in enumerate(told)]
    return [" ".join(sentences[start : start + 4]) for start in range(0, len(sentences), 4)]
