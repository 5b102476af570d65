"""`datagen.grade`, on answers as models write them."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen import DatagenError, grade
from datagen_formats.answers import answer_in


def pairs(text):
    return [pair.strip().split(" == ") for line in text.strip().split("\n") for pair in line.split(" ;; ")]


SAME = r"""
**The  Émile Zola.** == emile zola ;; O’Neill & Sons == O'Neill and Sons ;; Jean-Paul == Jean Paul ;; 東京 == 東京
1,000 == 1000 ;; 1,00,000 == 100000 ;; two hundred and five == 205 ;; 2.5 million == two point five million
1e6 == 1,000,000 ;; 1.5 × 10⁻³ == 0.0015 ;; ½ == 0.5 ;; 2½ == 2 1/2 ;; $\frac{1}{3}$ == 1/3 ;; minus eight == −8
twelfth == 12th ;; $5m == 5 million dollars ;; US$1.18 trillion == $1,180 billion ;; €5.50 == 5.5 euros
12 km² == 12 square kilometres ;; 12km == 12 km ;; -40 °C == −40 degrees Celsius ;; 5 MW == 5 megawatts
the 4th of July, 1776 == July 4, 1776 ;; Dec. 10, 1817 == 1817-12-10 ;; 25/12/2020 == 12/25/2020 ;; 6 June == June 6
Sept 1990 == September, 1990 ;; 1990–92 == from 1990 to 1992 ;; 3:00 AM == 3 a.m. ;; 44 BCE == 44 B.C. ;; -.5 == -0.5
B-flat major == B♭ major ;; F♯ == F sharp ;; B-29 == B - 29 ;; northwestern == north-western ;; H₂O == H2O
St. Louis == Saint Louis ;; "1984" == 1984 ;; *Emma* == Emma ;; Straße == STRASSE ;; ＮＨＫ == NHK
the 1990's == 1990s ;; Friday, June 6, 1980 == 6 June 1980
a land-grant university == land-grant university ;; \boxed{\text{Nile}} == Nile ;; Guns N' Roses == Guns N Roses
"""
DIFFERENT = r"""
東京 == 京都 ;; कल == काल ;; C == C++ ;; C == C# ;; 1.5 == 15 ;; 1,5 == 15 ;; -5 == 5 ;; ? == ! ;; Vitamin == Vitamin A
5 == 5% ;; 5 == 5! ;; 5' == 5" ;; ≤5 == <5 ;; ±5 == 5 ;; 5+ == 5 ;; 3:2 == 3/2 ;; 3:2 == 3 2 ;; 1 2 == 12 ;; 007 == 7
Python 3.10 == Python 3.1 ;; 1.2.10 == 1.2.1 ;; 4/4 == 2/2 ;; 1/3 == 0.33 ;; 5 km == 5 m ;; 5 km == 5 km²
5 mW == 5 MW ;; UTC-5 == UTC 5
03/04/2020 == 3 April 2020 ;; 03/04/2020 == 04/03/2020 ;; April 1793 == 1 April 1793 ;; 44 BC == 44 ;; 1990s == 1990
(x+1)*2 == x+1*2 ;; [0, 1) == (0, 1) ;; f'(x) == f(x) ;; a-b == ab ;; x ≠ 1 == x = 1 ;; -x == x ;; -$5 == $5
A+ == A- ;; AB- blood == AB blood ;; A. Smith == Smith ;; Li Nan == Lin An ;; Henry VII == Henry VIII ;; 2^3 == 23
12345678901234567890 == 12345678901234567891 ;; C$5 == $5 ;; £5 == 5 lb ;; 3 am == 3 pm ;; -(5) == 5 ;; -.5 == .5
"""


@pytest.mark.parametrize(("one", "other"), pairs(SAME))
def test_one_value_in_two_spellings_is_right(one, other):
    assert grade(one, ["another", other]).verdict == grade(other, one).verdict == "right"


@pytest.mark.parametrize(("one", "other"), pairs(DIFFERENT))
def test_a_sign_that_changes_the_meaning_is_kept(one, other):
    assert not grade(one, other).correct and not grade(other, one).correct


@pytest.mark.parametrize(
    "reply",
    [
        "It floods. <ANSWER> Vell </Answer>.",
        "So: <answer>Vell",
        "Vell <confidence>80</confidence>",
        "<think>Perhaps <answer>Orm</answer>?</think>Vell",
        "I must answer between <answer> and </answer>. <answer>Vell</answer>",
        "<answer>Vell</answer> To repeat: <answer>the Vell</answer>",
        "It floods.\n\n**Final answer:** Vell\n\nI hope that helps.",
        "I read both pages. Therefore, the answer is the Vell. It floods each spring.",
        r"Hence $\boxed{Vell}$.",
        "I read it.\n\n### Final Answer\n\nVell [2]",
        '```json\n{"why": "It floods.", "answer": "Vell"}\n```',
        "Orm is a town. The river that floods is **Vell**.",
        "<answer>Vell</answer>\nPerhaps you would like its length too.",
        "It floods.\n\n✅ **Final Answer: Vell**",
        "I could not find its length. <answer>Vell</answer>",
        "The second page names it, so the answer is Vell.",
        "Orm is not a river, hence the final answer is **Vell**. It floods each spring.",
        "It could have been Bree. Orm is a town. Given the floods, my answer is the Vell",
        "The map shows that the answer is Vell, since it floods.",
        "It floods in May, so the answer is Vell.",
        "The answer is **Vell** because it floods.",
        "According to the second page, it was Vell.",
    ],
)
def test_the_answer_is_found_in_a_reply(reply):
    assert grade(reply, "Vell").correct


@pytest.mark.parametrize(
    "reply",
    [
        "Vell or Orm",
        "Probably Vell",
        "Vell?",
        "not Vell",
        "Vell and Orm",
        "Either Orm or <answer>Vell</answer>",
        "Orm may fit, and another candidate is **Vell**.",
        "Orm, Vell, Bree",
        "Vell (or Orm)",
        "<answer>Vell\nOrm</answer>",
        "<answer>Orm</answer> no, <answer>Vell</answer>",
        "<answer>Vell</answer>, or else Orm",
        r"\boxed{Orm} \boxed{Vell}",
        "The answer is Orm. The answer is Vell.",
        "The answer is **Vell**. Or perhaps Orm.",
        "I could not find it, but it might be Vell.",
    ],
)
def test_hedging_earns_nothing(reply):
    result = grade(reply, "Vell")
    assert (result.verdict, result.exact_match, result.f1) == ("wrong", False, 0)


@pytest.mark.parametrize(
    "reply",
    [
        "It floods, so the answer is Vell or Orm.",
        "It floods, so the answer is Vell, Orm, Bree.",
        "It floods, so the answer is maybe Vell.",
        "It floods, so the answer is not Vell.",
        "It floods, so the answer is Vell?",
        "If it floods, the answer is Vell.",
        "It is Orm or, failing that, the answer is Vell.",
        "It may be the longer one, so the answer is Vell.",
        "I doubt that the answer is Vell.",
        "That does not mean the answer is Vell.",
        "I can't confirm that the answer is Vell.",
        "Nothing shows that the answer is Vell.",
        "By length the answer is Orm; by depth, the answer is Vell.",
        "By length, the answer is Orm. By depth, the answer is Vell.",
        "By length the answer is Orm itself. By depth, the answer is Vell.",
        "It floods, so the answer is Vell. But Orm floods as well.",
        "It floods, so the answer is Vell. Orm is just as good.",
        "It floods, so the answer is Vell.\n\n- Orm\n- Bree",
        "The answer is Vell because it floods, or else Orm.",
        "The answer is Vell because it floods, and so is Orm.",
        "Based on a hunch, it is Vell.",
    ],
)
def test_a_sentence_that_hedges_or_lists_candidates_is_not_right(reply):
    assert not grade(reply, "Vell").correct


@pytest.mark.parametrize("filler", [", ", "so the ", "not a ", ", the answer is ", " because "])
def test_a_reply_that_loops_for_a_million_characters_gets_a_grade(filler):
    assert not grade("So, the answer is " + filler * (1_000_000 // len(filler)), "Vell").correct


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "I looked. <answer></answer>",
        "**None.**",
        "<answer>[your answer here]</answer>",
        "<answer>Cannot be determined</answer>",
        "Unfortunately, I couldn’t find the river.",
        "There is not enough information to say.",
        "Vell looks promising. I'll check its page.",
        "<think>It must be Vell",
        '<tool_call>{"name": "search"}</tool_call><answer>Vell</answer>',
        'Next:\n```json\n{"name": "search", "arguments": {}}\n```',
        'search(query="Vell")',
    ],
)
def test_a_refusal_a_placeholder_or_a_call_is_no_answer(reply):
    result = grade(reply, "Vell")
    assert (result.verdict, result.answer, result.f1, bool(result)) == ("no_answer", None, 0, False)


@pytest.mark.parametrize("title", ["Unknown", "I Don't Know", "Truth or Dare", "Who Are You?", "The The", "!!!", "-"])
def test_a_title_that_reads_like_no_answer_is_right_when_it_is_the_gold_one(title):
    assert grade(f"<answer>{title}</answer>", title).exact_match


@pytest.mark.parametrize(
    ("reply", "gold", "verdict", "exact_match", "f1"),
    [
        ("12.0", 12, "right", True, 1),
        ("1302", np.array([1302.0]), "right", True, 1),
        ("in 1895", "1895", "right", False, 1),
        ("$5", "about $5", "right", False, 1),
        ("United States (USA)", ("United States", "USA"), "right", False, 1),
        ("Paris (Texas)", "Paris", "wrong", False, 2 / 3),
        ("Polk", ["James Polk", "President James Polk"], "wrong", False, 2 / 3),
        ("1788", "9 March 1788", "wrong", False, 1 / 2),
        ("-5 km", "5 km", "wrong", False, 0),
        ("1894, 1895", "1895", "wrong", False, 0),
    ],
)
def test_exact_match_and_f1(reply, gold, verdict, exact_match, f1):
    result = grade(reply, gold)
    assert (result.verdict, result.exact_match, result.f1) == (verdict, exact_match, pytest.approx(f1))


@pytest.mark.parametrize(("reply", "gold"), [("x", None), ("x", []), ("x", {"a": 1}), ([{"content": "x"}], "x")])
def test_a_call_that_cannot_be_graded_is_refused(reply, gold):
    with pytest.raises(DatagenError, match="give"):
        grade(reply, gold)


def test_a_title_with_no_subject_is_not_taken_for_a_refusal():
    assert grade("Can't Help Falling in Love", "Hound Dog").verdict == "wrong"


@given(st.decimals(-(10**9), 10**9, places=3), st.decimals(-(10**9), 10**9, places=3))
def test_numbers_are_right_exactly_when_they_are_equal(one, other):
    one, other = one + 0, other + 0
    assert grade(f"{one:,.5f}", f"{one:f}").correct
    assert grade(f"{one:,f}", f"{other:f}").correct == (one == other)
    assert grade(f"{-one:f}", f"{one:f}").correct == (one == 0)


@given(st.dates(datetime.date(1000, 1, 1), datetime.date(2999, 1, 1)), st.integers(0, 40))
def test_dates_are_right_exactly_when_they_are_equal(date, days_later):
    for layout in ("%d %B %Y", "%b. %d, %Y", "%Y/%m/%d"):
        assert grade(date.strftime(layout), str(date + datetime.timedelta(days_later))).correct == (days_later == 0)


@given(st.text(), st.text("0123456789 .,/-e^$%²½٣amy()", min_size=1).filter(str.strip))
def test_any_text_gets_a_grade(reply, gold):
    assert 0 <= grade(reply, gold).f1 <= 1 and 0 <= grade(gold, f"x{reply}").f1 <= 1


@pytest.mark.parametrize(
    ("reply", "is_answer"),
    [
        ("No such page: Vell\n\nI can't find any pages that match. Let me know if you have other questions!", False),
        ("The page names no river. Since it gives nothing more, I cannot determine the answer from it.", False),
        ("It is the Vell.\n\nI could not confirm its length.", True),
        ("The search was empty.\n\nI can't find any source, but it is the Vell.", True),
    ],
)
def test_a_reply_that_gives_up_in_its_last_paragraph_has_no_answer(reply, is_answer):
    assert (answer_in(reply) is not None) == is_answer
