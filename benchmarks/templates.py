"""How many uses of templates in the prose and infoboxes of a dump have a rule, and which common templates lack one.

python -m benchmarks.templates pages-articles.xml.bz2 [MORE.xml.bz2 ...]
"""

import argparse
import bz2
from collections import Counter
from pathlib import Path

import mwparserfromhell
import mwxml
from mwparserfromhell.nodes import Template

from benchmarks.timing import print_table
from datagen.retrac.corpus.sources import infoboxes, markup
from datagen.retrac.corpus.sources.templates.rules import rule_for, split_name
from datagen.retrac.corpus.sources.wikitables import cut_tables


def pages(dump):
    with bz2.open(dump) as file:
        for page in mwxml.Dump.from_file(file).pages:
            if not page.namespace and not page.redirect:
                yield list(page)[-1].text or ""


def uses_in_page(wikitext):
    """Templates in a line of prose or a list, or in an infobox. Those in table rows or alone on a line are neither."""
    prose, _ = cut_tables(markup.simplify(markup.without_hidden(wikitext)))
    code = mwparserfromhell.parse(prose, skip_style_tags=True)
    templates = iter(code.filter_templates(recursive=False))
    outline = "".join("\0" if isinstance(node, Template) else str(node) for node in code.nodes)
    for line in outline.split("\n"):
        in_prose = line.strip("\0 ") and not line.lstrip().startswith(("|", "!"))
        for template in [next(templates) for _ in range(line.count("\0"))]:
            name = split_name(str(template.name))[0]
            if (rule_for(name) is None and infoboxes.is_named_infobox(name)) or in_prose or callable(rule_for(name)):
                yield from uses_in(template)


def uses_in(template):
    """This template and those in its arguments, unless it is a footnote or the like, whose arguments do not show."""
    name = split_name(str(template.name))[0]
    is_infobox = infoboxes.is_named_infobox(name)
    if not is_infobox:
        yield name
    if is_infobox or callable(rule_for(name)):
        for part in template.params:
            for inner in part.value.filter_templates(recursive=False):
                if (
                    not is_infobox
                    or infoboxes.field_name(str(part.name))
                    or infoboxes.is_named_infobox(str(inner.name))
                ):
                    yield from uses_in(inner)


def coverage(label, uses):
    total = uses.total()
    unknown = sum(count for name, count in uses.items() if rule_for(name) is None)
    with_words = sum(count for name, count in uses.items() if rule_for(name) != "")
    return label, f"{total:,}", f"{1 - unknown / total:.1%}", f"{with_words:,}", f"{1 - unknown / with_words:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", type=Path, nargs="+")
    parser.add_argument("--top", type=int, default=20, help="how many templates without a rule to list")
    options = parser.parse_args()

    uses = {dump.name: Counter(name for page in pages(dump) for name in uses_in_page(page)) for dump in options.dumps}
    uses["All"] = sum(uses.values(), Counter())
    header = ["Dump", "Uses", "With a rule", "Uses other than footnotes and the like", "With a rule"]
    print_table(header, (coverage(*entry) for entry in uses.items()))
    unknown = Counter({name: count for name, count in uses["All"].items() if rule_for(name) is None})
    print_table(["Template without a rule", "Uses"], ((name, str(n)) for name, n in unknown.most_common(options.top)))


if __name__ == "__main__":
    main()
