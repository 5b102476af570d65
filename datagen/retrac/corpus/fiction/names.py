"""Invented proper names. Each number has a name of its own, so titles are distinct with no record of those in use."""
# ruff: noqa: SIM905

import math

# Consonants and vowels alternate, so a name can be taken apart in one way only.
_ONSETS = "B Br D Dr F G Gr H J K Kr L M N Pr Qu R S Sk St T Th Tr V W Y Z".split()
_VOWELS = "a e i o y".split()
_LINKS = "ba da di la le li me mo na ne ra ri ro sa ta ve vi".split()
_MEDIALS = "b d l ld lk ll lm lv m mb n nd nv r rd rk rl rm rn rv sk ss st th v z".split()
_ENDINGS = (
    "ach ai and ane ard ath eck eim elle enne esk eth ia ick iel ith oda olt ond orne ost ova ume und urn".split()
)


def proper_name(number: int, shift: int) -> str:
    """Short names are used up first. `shift` picks one of the many ways to hand them out."""
    parts = [_ONSETS, _VOWELS, _MEDIALS, _ENDINGS]
    while number >= (size := math.prod(map(len, parts))):
        number -= size
        parts.insert(2, _LINKS)
    # A prime that divides no list's length permutes the numbers, so that neighbours do not rhyme.
    number = (number * 2_654_435_761 + shift) % size
    name = ""
    for choices in parts:
        number, choice = divmod(number, len(choices))
        name += choices[choice]
    return name
