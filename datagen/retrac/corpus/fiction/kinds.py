"""What the encyclopedia has articles about: each kind of thing, how it is named and what it can be known for."""
# ruff: noqa: SIM905

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Kind:
    noun: str
    category: str
    family: Literal["place", "institution", "person", "work"]
    per_region: int
    titles: str
    """Patterns for the title and, after `>`, a redirect. Alternatives are set apart by `|`, here and below."""
    traits: str


_PERSON = "{given} {name}>{given[0]}. {name}"
_STORY = "The {thing} of {name}>{thing} of {name}|A {thing} for {name}>{thing} for {name}|The {name} {thing}>{name}"

KINDS = (
    Kind("province", "Provinces", "place", 6, "{name} Province>{name}|Upper {name}>{name}|{name} March>{name}",
         "chalk downs|pine forests|terraced vineyards|peat moors|hot springs|walled orchards|wild ponies|deep lakes"),
    Kind("river", "Rivers", "place", 8, "River {name}>{name} River",
         "spring floods|eel fisheries|limestone gorges|shifting sandbanks|water meadows|timber rafts|tidal reaches"),
    Kind("town", "Towns", "place", 150, "{name}>{name} Town|Port {name}>{name}|{name} Cross>{name}|Old {name}>{name}",
         "salt marshes|wool fairs|slate quarries|bell foundries|paper mills|covered markets|glass furnaces|"
         "cherry orchards|rope works|painted gables|horse races|steep lanes"),
    Kind("academy", "Academies", "institution", 24, "{name} Academy>Academy of {name}|{name} College>College of {name}",
         "strict examinations|evening lectures|travelling scholarships|botanical gardens|public debates|low fees"),
    Kind("society", "Learned societies", "institution", 14, "{name} Society>Society of {name}|{name} Circle>{name}",
         "annual medals|winter banquets|printed proceedings|secret ballots|foreign correspondents|summer excursions"),
    Kind("museum", "Museums", "institution", 12, "{name} Museum>Museum of {name}|{name} Gallery>{name} Collection",
         "ancient coins|glass roofs|woven hangings|ship models|marble staircases|early maps"),
    Kind("publisher", "Publishers", "institution", 12, "{name} Press>{name}|{name} and Sons>{name} & Sons",
         "pocket editions|marbled endpapers|coloured plates|cheap reprints|narrow typefaces|yearly almanacs"),
    Kind("theatre", "Theatres", "institution", 12, "{name} Theatre>Theatre {name}|{name} Playhouse>{name}",
         "revolving stages|gilded balconies|masked balls|unruly audiences|painted ceilings|midnight performances"),
    Kind("observatory", "Observatories", "institution", 12, "{name} Observatory>Observatory of {name}",
         "copper domes|pendulum clocks|weather records|brass quadrants|clear nights|time signals"),
    Kind("composer", "Composers", "person", 190, _PERSON,
         "wind quintets|slow marches|choral fugues|cradle songs|organ preludes|peasant dances|horn concertos|"
         "funeral anthems"),
    Kind("painter", "Painters", "person", 190, _PERSON,
         "harbour scenes|group portraits|winter landscapes|kitchen interiors|ceiling frescoes|charcoal sketches|"
         "ivory miniatures|night pieces"),
    Kind("novelist", "Novelists", "person", 190, _PERSON,
         "family sagas|ghost stories|political satires|sea tales|village comedies|travel diaries|moral fables|"
         "historical romances"),
    Kind("astronomer", "Astronomers", "person", 190, _PERSON,
         "comet orbits|lunar maps|star catalogues|eclipse predictions|tide tables|sunspot drawings|meteor counts|"
         "polished mirrors"),
    Kind("architect", "Architects", "person", 190, _PERSON,
         "brick vaults|spiral staircases|iron roofs|country houses|clock towers|public baths|corn exchanges|"
         "garden pavilions"),
    Kind("opera", "Operas", "work", 160, _STORY,
         "storm music|comic duets|offstage choruses|long overtures|drinking songs|ballet interludes|spoken prologues"),
    Kind("painting", "Paintings", "work", 160, "{thing} at {name}>The {thing} at {name}|The {name} {thing}>{name}",
         "long shadows|thick brushwork|silver tones|crowded foregrounds|hidden inscriptions|low horizons|torn clouds"),
    Kind("novel", "Novels", "work", 160, _STORY,
         "unreliable narrators|invented letters|courtroom scenes|short chapters|rustic dialogue|double endings"),
    Kind("treatise", "Treatises", "work", 160, "On the {name} Stars>{name} Stars|The {name} Tables>{name} Tables",
         "folding charts|careful measurements|geometric proofs|bold conjectures|copious footnotes|worked examples"),
    Kind("bridge", "Bridges", "work", 160, "{name} Bridge>Bridge of {name}|{name} Viaduct>{name} Crossing",
         "pointed arches|carved lions|toll houses|granite piers|chain railings|bronze lamps|timber walkways"),
)  # fmt: skip

WOMEN = (
    "Ada Alma Beata Brina Celia Dagny Edda Elin Freya Greta Hedda Ilse Inga Jorun Katrin Lena Liv Maren Mirela Nadia "
    "Odile Petra Runa Sabine Signe Tilda Una Vera Wanda Yrsa Zelda"
).split()
MEN = (
    "Anders Arvid Bastian Bruno Casimir Davin Edvard Emil Florian Gregor Henrik Ivo Jonas Kaspar Lucan Matis Nils "
    "Osmund Pavel Quentin Rurik Severin Stellan Tomas Ulric Valter Wendel Yann Zoran"
).split()
THINGS = (
    "Lantern Harvest Widow Ferryman Garland Mirror Orchard Pilgrim Wedding Bell Crown Falcon Feast Gate Duchess "
    "Huntsman Letter Masquerade Miller Nightingale Promise Shepherd Storm Stranger Tower Vigil Voyage Weaver Winter"
).split()
