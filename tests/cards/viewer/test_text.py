"""Whatever a row says, the page shows it as text."""

import json

import pytest

from tests.dataset.show.test_show import PROMPT, TRACE

TEXT = "</script><!--<img/src=x/onerror=alert`1`><script>alert`2`</script>$data$"
CALL = {"function": {"name": TEXT, "arguments": TEXT}}
TREE = {"nodes": [{"title": TEXT, "clues": [{"predicate": TEXT, "evidence": TEXT, "child": 1}]}, {"title": TEXT}]}
ROWS = {
    "plugin": {"prompt": TEXT, "completion": f"EXPAND sid=0 {TEXT}\nEXPAND sid=0 ACT {TEXT} -> sid=1 {TEXT}"},
    "plan": {"prompt": PROMPT, "completion": f"{TRACE} {TEXT}"},
    "blocks": {"prompt": f"Domain: blocks\nStart: S{{ 0:{TEXT} }}\nGoal: ON{{{TEXT}:{TEXT}}}", "completion": TEXT},
    "countdown": {"prompt": f"Domain: countdown\nNumbers: 1 2\nTarget: {TEXT}", "completion": TEXT},
    "strips": {"prompt": f"Domain: strips\nStart: {{{TEXT}}}\nGoal: {{{TEXT}}}", "completion": ""},
    "round": {"messages": [{"role": TEXT, "content": TEXT, "tool_calls": [CALL]}], "state": TEXT, "final_answer": TEXT},
    "question": {"question": TEXT, "answer": TEXT, "tree": json.dumps(TREE), "given_answers": [TEXT], "passes": 0},
    "record": {TEXT: TEXT * 2, "__proto__": 1, "constructor": True, "kind": TEXT, "error": TEXT},
}


@pytest.mark.parametrize("name", ROWS)
def test_the_text_of_users_and_models_stays_text(visit, name):
    odd = {"id": TEXT, TEXT + "?": True, TEXT + "!": 2, **ROWS[name]}
    page = visit([odd, {**odd, "id": "plain", TEXT + "?": False, TEXT + "!": 3}, {"id": "third"}], limit=2)
    assert page.texts("h2") == [TEXT]
    assert page.texts("main")[0].count(TEXT) > 3
    page.press("/", "<", "b", ">", "Enter")
    page.click("nav button", "overview")
    page.click("nav button", "rows")
    assert page.run("document.querySelectorAll('img, script').length") == 2
