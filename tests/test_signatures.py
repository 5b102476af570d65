"""The public functions spell out the options that the groups declare, and the two must not drift apart."""

import inspect
from dataclasses import fields
from importlib import import_module
from types import UnionType
from typing import Annotated, Union, get_args, get_origin

import pytest

import datagen
from datagen.cli import COMMANDS
from datagen.runtime.options import Options

# The commands whose function has another name.
FUNCTION_OF = {
    "traces": "make_traces",
    "corpus": "make_corpus",
    "questions": "make_questions",
    "distill": "make_samples",
    "filter": "filter_samples",
    "train": "train_model",
    "eval": "evaluate",
}


def parameters_of(function):
    parameters = inspect.signature(function).parameters
    assert not any(each.kind is each.VAR_KEYWORD for each in parameters.values()), "list the keywords"
    return parameters


def groups_of(command):
    """The option groups that the command's module imports, which are those that it makes flags of."""
    found = vars(import_module(f"datagen.cli.{COMMANDS[command]}")).values()
    return [each for each in found if isinstance(each, type) and issubclass(each, Options)]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_of_an_option_group_is_a_keyword_with_the_same_default_and_type(command):
    keywords = parameters_of(getattr(datagen, FUNCTION_OF.get(command, command)))
    flags = inspect.signature(getattr(import_module(f"datagen.cli.{COMMANDS[command]}"), command)).parameters
    # Two groups may share a name, and then the keyword has to agree with one of them.
    declared = {}
    for field in (field for group in groups_of(command) for field in fields(group) if field.name in flags):
        declared.setdefault(field.name, []).append(field)
    for name, candidates in declared.items():
        assert name in keywords, f"{name} is a flag, but no keyword"
        assert any(agree(keywords[name], field) for field in candidates), f"{name} differs from its group"


def agree(keyword, field):
    """A keyword may take more types than its field, such as an object beside a path, but never fewer."""
    kind = get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type
    # A quoted annotation names a class that is imported only for type checkers, so it cannot be compared.
    takes_it = isinstance(keyword.annotation, str) or members(kind) <= members(keyword.annotation)
    return keyword.default == field.default and takes_it


def members(kind):
    return set(get_args(kind)) if get_origin(kind) in (Union, UnionType) else {kind}
