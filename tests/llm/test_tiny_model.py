import datagen
from datagen.llm.tiny_model import trace_tokenizer


def test_a_sid_is_the_same_token_where_its_node_is_made_and_where_it_is_cited():
    for row in datagen.stream_traces("blocks", blocks=5, min_backtracks=2, limit=5):
        tokenizer = trace_tokenizer([row["completion"]])
        sids = [token for token in tokenizer.tokenize(row["completion"]) if "sid" in token]
        assert len(sids) == 1 + 2 * row["expansions"]
        assert set(sids) == {f" sid={sid}" for sid in range(row["expansions"] + 1)}
