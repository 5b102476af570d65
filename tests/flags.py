"""Builds a command line from usual flags and a test's own, since no flag with one value may be given twice."""


def overridden(usual, own):
    """`usual` holds flags that each have one value. Those that `own` names too are left out."""
    named = {str(word).partition("=")[0] for word in own} - {"--base-url"}
    pairs = zip(usual[::2], usual[1::2], strict=True)
    return [*(word for pair in pairs if pair[0] not in named for word in pair), *own]
