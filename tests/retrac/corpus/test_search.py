import random
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import Article, Fact
from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.words import fold, word_bounds, words

VOCABULARY = ["ash", "birch", "cedar", "elm", "fir", "oak", "yew", "Éire"]
TITLES = [f"Wood {number}" for number in range(80)]
KINDS = ["Old woods", 'So-called "new" woods', "Parks"]


@pytest.fixture(scope="module")
def woods(tmp_path_factory):
    rng = random.Random(0)
    articles = [
        Article(
            title=title,
            text=rng.choice([" ", ", ", " - "]).join(rng.choices(VOCABULARY, k=rng.choice([2, 5]))),
            links=tuple(rng.sample(TITLES[:8], 3)),
            categories=tuple(rng.sample(KINDS, 2)),
        )
        for title in TITLES
    ]
    return articles, datagen.open_corpus(datagen.make_corpus(articles, tmp_path_factory.mktemp("woods")))


def some(items, most=2):
    return st.lists(items, max_size=most).map(tuple)


word = st.sampled_from([*VOCABULARY, "absent"])
queries = st.builds(
    Query,
    some(word),
    some(st.lists(word, min_size=1, max_size=2).map(" ".join), most=1),
    some(st.sampled_from(KINDS)),
    some(st.sampled_from(TITLES[:8])),
)


def matches(article, query):
    text = f" {' '.join(words(article.text))} "
    required = [
        *(f" {fold(phrase)} " in text for phrase in query.phrases),
        *(category in article.categories for category in query.categories),
        *(link in article.links and link != article.title for link in query.links),
    ]
    return all(required) if required else any(f" {fold(word)} " in text for word in query.words)


def titles(wiki, query):
    return [hit.title for hit in wiki.search(query).hits]


@given(queries)
def test_the_pages_of_a_search_hold_each_match_once_in_the_order_of_rank(woods, query):
    articles, corpus = woods
    expected = [number for number, article in enumerate(articles) if matches(article, query)]
    pages = [corpus.search(str(query), page) for page in range(1, len(expected) // 5 + 3)]
    paged = [corpus.titles.find(hit.title) for page in pages for hit in page.hits]
    assert sorted(paged) == corpus.matching(query).tolist() == expected
    assert {page.total for page in pages} == {len(expected)}
    assert corpus.rank(query, 10) == paged[:10]


@given(st.text() | st.text('":()\\ “”-*^incategory'))
def test_no_text_is_a_syntax_error(woods, text):
    assert woods[1].search(text).total >= len(woods[1].rank(text))


@given(st.builds(Query, some(word), some(st.text()), some(st.text()), some(st.text())))
def test_a_query_survives_being_written_out(query):
    assert Query.parse(str(query)) == query


@given(st.text() | st.text("aß ﬁé\u0301Ｎ北부ตา.½"))
def test_word_bounds_cut_a_text_into_its_words_and_folding_again_changes_nothing(text):
    assert [word for start, end in zip(*word_bounds(text), strict=True) for word in words(text[start:end])] == words(
        text
    )
    assert fold(fold(text)) == fold(text)


def test_operators_are_read_as_people_and_models_type_them():
    query = Query.parse('(InCategory: "A b") linksto:C_d “e f” title:g "h')
    assert (query.categories, query.links, query.phrases) == (("A b",), ("C_d",), ("e f",))
    assert words(" ".join(query.words)) == ["title", "g", "h"]


@pytest.mark.parametrize("query", ["same", '"same words"', "incategory:All", "same words incategory:All"])
def test_ties_go_by_article_number(corpus_of, query):
    corpus = corpus_of(*(Article(title=f"T{99 - n}", text="Same words.", categories=("All",)) for n in range(60)))
    assert corpus.rank(query, 60) == list(range(60))


@pytest.mark.parametrize("query", ["port selwyn", '"Port Selwyn"', "Selwyn Town"])
def test_a_title_or_redirect_puts_its_article_first(harbours, query):
    assert titles(harbours, query)[0] == "Port Selwyn"


def test_operators_follow_redirects_and_ignore_case(harbours):
    assert titles(harbours, 'linksto:"ash river" incategory:"Category:towns"') == ["Port Selwyn"]


def test_an_unknown_name_in_an_operator_is_pointed_out(harbours):
    results = harbours.search('incategory:"Cities" linksto:"Atlantis" ships')
    assert (results.total, results.note) == (0, 'No category is named "Cities". No page is titled "Atlantis".')


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Áedán of Łódź", '"aedan of LODZ"'),
        ("Cafe\u0301 noir", '"café noir"'),
        ("Москва́ — столица", "москва"),
        ("北京是中国的首都。", '"首都"'),
        ("दिल्ली भारत की राजधानी है", "राजधानी"),
        ("서울은 수도 이다", "수도"),
        ("하늘다리는 부산에 있는 다리이다.", "부산"),
        ("해운항은 부산의 항구이다.", "부산에서"),
        (unicodedata.normalize("NFD", "해운항은 부산의 항구이다."), '"부산"'),
        ("ＮＨＫは放送局です。", "NHK"),
        ("NHKは放送局です。", '"ｎｈｋは"'),
        ("ｶﾞｲﾄﾞを読む", "ガイド"),
        ("猫は魚を食べる。", "猫の餌"),
        ("𠮷野家", "𠮷"),
        ("北京是中国的首都。", "首都"),
        ("กรุงเทพเป็นเมืองหลวงของไทย", "เมืองหลวง"),
        ("ตาของเขา", "ตา"),
        ("ปี๒๕๖๐", "2560"),
        ("Die Straße ist lang.", "Strasse"),
        ("Die Strasse ist lang.", '"die STRAẞE"'),
        ("The ﬁrst œuvre", '"first oeuvre"'),
        ("Donau\xaddampfer", "donaudampfer"),
        ("Water is H₂O.", "h2o"),
        ("مُحَمَّد", "محمد"),
    ],
)
def test_words_are_found_in_any_script_whatever_their_accents(corpus_of, text, query):
    assert titles(
        corpus_of(Article(title="A", text="首先 都 cafe 부모와 등산 เลือก"), Article(title="B", text=text)), query
    ) == ["B"]


@pytest.mark.parametrize(("text", "query"), [("10² m", "102"), ("1¼ days", "11"), ("かき", "がき")])
def test_folding_does_not_make_other_numbers_or_words(corpus_of, text, query):
    assert corpus_of(Article(title="A", text=text)).count(query) == 0


@given(st.data())
def test_any_stretch_of_an_unspaced_text_finds_just_the_pages_that_hold_it(unspaced, data):
    texts, corpus = unspaced
    text, start = data.draw(st.sampled_from(texts)), data.draw(st.integers(0, 15))
    stretch = text[start : start + data.draw(st.integers(1, 5))]
    holders = [number for number, other in enumerate(texts) if stretch in other]
    assert corpus.matching(f'"{stretch}"').tolist() == holders
    found = corpus.matching(stretch).tolist()
    assert set(holders) <= set(found) and (len(stretch) > 2 or found == holders)


@pytest.fixture(scope="module")
def unspaced(tmp_path_factory):
    rng = random.Random(0)
    texts = ["".join(rng.choices(letters, k=20)) for letters in ["부산에는다리", "北京是中国的", "เมืองห"] * 20]
    articles = [Article(title=f"T{number}", text=text) for number, text in enumerate(texts)]
    return texts, datagen.open_corpus(datagen.make_corpus(articles, tmp_path_factory.mktemp("unspaced")))


@pytest.mark.parametrize(
    ("filler", "sentence", "query"),
    [
        ("Große Füße, süße Grüße.\n\n", "Die Hauptstraße ist alt.", "hauptstrasse"),
        ("Cafe\u0301 the\u0301 e\u0301te\u0301.\n\n", "Un mu\u0301sico.", "músico"),
        ("2001年にAとBが来た。\n\n", "そしてＮＨＫが来た。", "NHK"),
        ("부모와 등산을 간다.\n\n", "다리는 부산에 있다.", "부산"),
    ],
)
def test_snippets_and_passages_show_a_match_that_folding_has_moved(corpus_of, filler, sentence, query):
    corpus = corpus_of(Article(title="A", text=filler * 450 + sentence + "\n\n" + filler * 450))
    assert sentence in corpus.search(query).hits[0].snippet
    assert sentence in datagen.Toolbox(corpus).visit("A", goal=query)


def test_a_title_is_found_in_another_character_width(corpus_of):
    assert corpus_of(Article(title="ＮＨＫ", text="A broadcaster.")).page("nhk").title == "ＮＨＫ"


def test_a_phrase_is_found_in_a_fact_but_does_not_run_from_one_to_the_next(corpus_of):
    corpus = corpus_of(Article(title="A", text="Text.", facts=(Fact("x", "red deer"), Fact("y", "park"))))
    assert "x: red deer" in corpus.search('"red deer"').hits[0].snippet
    assert corpus.count('"deer park"') == 0


@pytest.mark.parametrize("query", ["zeppelin", '"grey zeppelin landed"', 'linksto:"Airship"'])
def test_a_snippet_shows_the_match_however_far_down_it_is(corpus_of, query):
    text = "Grey skies again. " * 3000 + "Then a grey, zeppelin landed here. " + "Grey skies again. " * 100
    long = Article(title="Diary", text=text, links=("Airship",), anchors=("zeppelin",))
    [hit] = corpus_of(long, Article(title="Airship", text="It flies.")).search(query).hits
    assert "a grey, zeppelin landed" in hit.snippet and len(hit.snippet) < 250


def test_the_quick_test_for_a_top_hit_agrees_with_the_whole_ranking(corpus_of, monkeypatch):
    monkeypatch.setattr("datagen.retrac.corpus.corpus._QUICK_TO_RANK", 0)
    draw, vocabulary = random.Random(0), [f"w{number}" for number in range(60)]

    def text(length):
        return " ".join(draw.choices(vocabulary, [1 / (rank + 1) for rank in range(60)], k=length))

    titles = ["?!", "w1", "W1", "w2 w3", *(f"{text(1)} {number}" for number in range(76))]
    corpus = corpus_of(*(datagen.Article(title=title, text=text(draw.choice([3, 3, 30]))) for title in titles))
    for _ in range(100):
        query = Query.parse(text(draw.randint(1, 50)) + draw.choice(["", "", f' "{text(1)}"']))
        queries = [Query(words=query.words[:2]), query]
        best = {number for each in queries for number in corpus.rank(each, 5)}
        assert {number for number in range(80) if corpus.is_top_hit(number, queries)} == best


def test_a_short_name_opens_no_page_of_a_name_that_is_one_letter_away(corpus_of):
    corpus = corpus_of(*(datagen.Article(title=title, text="A page.") for title in ("Cat", "BBC", "USA")))
    assert [corpus.page(name) for name in ("cas", "bbd", "usf")] == [None] * 3 and corpus.page("cat").title == "Cat"
