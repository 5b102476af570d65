import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen_formats.cells import AbbreviatedListError, holds_collection, parse_collection

texts = st.lists(st.text() | st.text("'\"\\[] ,.\n") | st.sampled_from(["...", "nan", "array(", ", dtype=object)"]))
WRITERS = [json.dumps, str, lambda items: str(np.array(items, object)), lambda items: repr(np.array(items, object))]


@given(texts, st.sampled_from(WRITERS))
def test_a_list_reads_back_whoever_wrote_it(items, write):
    assert holds_collection(write(items)) and parse_collection(write(items)) == items


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("[1.  2.5 nan -3]", [1, 2.5, None, -3]),
        ("('a', 'b')", ["a", "b"]),
        ("{'b', 'a'}", ["a", "b"]),
        ("[np.str_('a'), np.int64(2)]", ["a", 2]),
        ("[['a' 'b']\r\n ['c' 'd']]", [["a", "b"], ["c", "d"]]),
        (
            "[{'by': array(['a', 'b'], dtype='<U1')}\n {'by': array([], dtype=object)}]",
            [{"by": ["a", "b"]}, {"by": []}],
        ),
    ],
)
def test_numbers_tuples_and_nested_arrays_are_read(cell, value):
    assert parse_collection(cell) == value


@pytest.mark.parametrize("write", [str, repr])
def test_a_list_that_numpy_abbreviated_is_refused(write):
    with pytest.raises(AbbreviatedListError, match="Parquet or JSONL"):
        parse_collection(write(np.array(["a"] * 1001, object)))


@pytest.mark.parametrize("cell", ["[Bree, Ash]", "['a'", "[print('a')]", "[" * 5000 + "]" * 5000])
def test_what_is_no_list_is_refused(cell):
    with pytest.raises(ValueError, match="is not a list"):
        parse_collection(cell)
