"""The tools, the prompt and the environment that RL trainers are given."""

import inspect
import json

import pytest

import datagen
from datagen import DatagenError, ResearchEnv, research_prompt, research_tools
from tests.retrac.distill.scripts import URL, rows, write_questions


def years_between(start: int, end: int = 2000) -> int:
    """Count the years from one year to another."""
    return end - start


class Unreachable:
    def search(self, query, page):
        raise ConnectionError("the index is down")

    def page(self, address):
        return None


def test_a_policy_sees_the_prompt_the_tools_and_the_results_that_a_teacher_saw(server, tiny_wiki, tmp_path):
    questions = write_questions(tmp_path / "q.jsonl", 1)
    options = {"teacher": "m", "base_url": server.url, "rounds": 1, "min_turns": 1, "max_tool_chars": 900}
    datagen.make_samples(corpus=tiny_wiki, questions=questions, out="out", **options)
    (sample,) = rows()
    texts, environment = [message["content"] for message in sample["messages"]], ResearchEnv(tiny_wiki)
    prompt = research_prompt(sample["question"], collection=environment.collection)
    assert [message["content"] for message in prompt] == texts[:2]
    assert [environment.search, environment.visit] == json.loads(sample["tools"])
    assert [environment.search(query=["river"]), environment.visit(url=URL, goal="floods")] == [texts[3], texts[5]]


def test_transformers_reads_each_functions_declaration_back(tiny_wiki):
    get_json_schema = pytest.importorskip("transformers.utils").get_json_schema
    functions = research_tools(tiny_wiki, tools=[years_between])
    *built_in, own = (get_json_schema(function)["function"] for function in functions)
    expected = [tool["function"] for tool in ResearchEnv(tiny_wiki).declarations]
    for schema in (schema for tool in expected for schema in tool["parameters"]["properties"].values()):
        schema.pop("minItems", None), schema.pop("minimum", None)
    assert built_in == expected
    assert (own["name"], own["parameters"]["required"]) == ("years_between", ["start"])
    assert all(map(inspect.isfunction, functions))
    assert functions[2](1990) == "10"


def test_a_wrong_call_is_answered_and_a_long_result_is_cut(tiny_wiki):
    search, visit = research_tools(tiny_wiki, max_tool_chars=500)
    assert search().startswith("Error: the arguments of search break its schema")
    assert search(query=["river"], page=0).startswith("Error:")
    assert search("river") == search('["river"]') == search(query=["river"], page=1)
    assert len(page := visit(["Orm"], "mills")) == 500
    assert page.endswith("too long to show.)")


def test_a_row_without_a_prompt_is_asked_its_question_and_never_shown_its_answer(tiny_wiki):
    environment = ResearchEnv(tiny_wiki)
    text = environment.reset(question="Which river floods?", answer="Vell")
    assert text.endswith("Which river floods?\n</question>")
    assert "Vell" not in text
    assert environment.reset(prompt=research_prompt("Which?"), question="Which?") is None
    for row in ({"answer": "Vell"}, {"prompt": "Which?"}):
        with pytest.raises(DatagenError, match="`prompt`"):
            environment.reset(**row)


def test_the_public_methods_are_the_tools_and_reset(tiny_wiki):
    environment = ResearchEnv(tiny_wiki, tools=[years_between])()
    methods = {name for name, _ in inspect.getmembers(type(environment), inspect.isfunction) if name[0] != "_"}
    assert methods == {"reset", "search", "visit", "years_between"}
    assert not hasattr(ResearchEnv(tiny_wiki), "years_between")


def test_a_search_that_fails_stops_the_training_at_the_reward():
    environment = ResearchEnv(Unreachable())
    with pytest.raises(DatagenError, match="the index is down"):
        environment.search(query=["river"])
    with pytest.raises(DatagenError, match="the index is down"):
        datagen.answer_reward(["Vell"], answer=["Vell"], environments=[environment])
