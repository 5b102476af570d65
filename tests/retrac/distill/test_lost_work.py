"""A rerun of `distill` that cannot finish leaves what was there, and no run records its key."""

import shutil
from pathlib import Path

import pytest

from tests.retrac.distill.scripts import rows
from tests.retrac.distill.server import refuse


@pytest.mark.parametrize("more", [(), ("--skip-unfinished",), ("--overwrite",)])
def test_intact_samples_stay_when_the_journal_and_the_teacher_are_gone(distill, server, more):
    distill()
    before = rows()
    shutil.rmtree("out/journal")
    shutil.rmtree("out/replies", ignore_errors=True)
    Path("out/questions/train-00000.arrow").write_bytes(b"damaged")
    server.script = lambda request: refuse(401)
    assert distill(*more).code != 0
    assert rows() == before != []


def test_a_key_in_the_extra_body_is_sent_but_not_recorded(distill, server):
    key = "k3y-Zq81-pWm0-77aa"
    body = ("--extra-body", f'{{"api_key": "{key}", "top_k": 20}}')
    assert distill(*body).code == distill(*body).code == 0
    assert len(server.requests) == 4 and key in str(server.requests[0])
    assert not any(key.encode() in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert '"top_k": 20' in Path("out/README.md").read_text()
