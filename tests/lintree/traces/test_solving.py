import inspect
from dataclasses import fields

import pytest

import datagen
from datagen.lintree.search.settings import SearchSettings
from datagen.llm.options import ServerOptions
from tests.lintree.traces.examples import EXPLICIT, PROMPT


@pytest.mark.parametrize("function", [datagen.solve, datagen.solve_many])
def test_each_option_of_the_search_and_the_server_is_a_keyword_with_its_default(function):
    # The search comes last, since `temperature` is its option here.
    declared = {field.name: field.default for field in (*fields(ServerOptions), *fields(SearchSettings))}
    declared["search"] = declared.pop("strategy")
    # A solution can always give the lines of a failed search.
    del declared["keep_failed"]
    parameters = inspect.signature(function).parameters
    assert {name: parameters[name].default for name in declared} == declared


def test_a_temperature_is_the_searchs_in_solve_and_the_servers_in_make_traces(tmp_path):
    assert {datagen.solve(PROMPT, temperature=5, seed=seed).explicit for seed in range(3)} != {EXPLICIT}
    with pytest.raises(datagen.DatagenError, match="--temperature does nothing without --scorer rate:MODEL"):
        datagen.make_traces("blocks", temperature=5, out=tmp_path)
