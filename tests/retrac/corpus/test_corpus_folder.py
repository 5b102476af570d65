"""The folder and its index: the same whatever made them, and never lost to a crash."""

import pickle
import resource
import shutil
import subprocess
import sys
import time

import pytest

import datagen
from datagen import Article
from tests.retrac.corpus.pages import dump_xml

DATAGEN = [sys.executable, "-c", "from datagen.cli import main; main()"]
QUERIES = ["w1 w22 w333", '"w5 w6"', "incategory:Odd", 'w7 linksto:"Page 3"']


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Articles that are few and quick to index, but long enough for several units of work and two runs."""
    folder = tmp_path_factory.mktemp("large")
    with (folder / "pages.csv").open("w") as file:
        file.write("title,text,categories,links\n")
        for number in range(500):
            text = " ".join(f"w{(number + step) % 400}" for step in range(number % 7 + 3)) + "." * 102_000
            file.write(
                f"Page {number},{text},{'Odd' if number % 2 else 'Even'},Page {number % 9}|Page {499 - number}\n"
            )
    return folder / "pages.csv", datagen.open_corpus(
        datagen.make_corpus(folder / "pages.csv", folder / "one", workers=1)
    )


def behaviour(corpus):
    graph = [(it.offsets.tolist(), it.values.tolist()) for it in (corpus.links, corpus.backlinks, corpus.members)]
    return corpus.sha256, graph, [(corpus.rank(query, 500), corpus.search(query, 2)) for query in QUERIES]


def kill_once(path, pattern, *arguments):
    with subprocess.Popen([*DATAGEN, "corpus", *map(str, arguments), "--out", path]) as process:
        while not any(path.glob(pattern)):
            assert process.poll() is None, f"it ended before it wrote {pattern}"
            time.sleep(0.002)
        process.kill()


def test_article_numbers_and_ties_run_on_across_segments(large):
    _, corpus = large
    assert len(list(corpus.dataset.path.glob("index/text/*.store"))) == 2
    assert [article.title for article in corpus.articles()] == [f"Page {number}" for number in range(500)]
    assert corpus.rank("incategory:Odd", 500) == corpus.members[1].tolist() == list(range(1, 500, 2))
    assert corpus.matching('linksto:"Page 3"').tolist() == corpus.backlinks[3].tolist()


def test_a_run_killed_while_writing_and_again_while_indexing_ends_as_an_undisturbed_one(large, tmp_path):
    table, undisturbed = large
    kill_once(tmp_path, ".datagen-staging/articles/.*", table)
    with pytest.raises(datagen.DatagenError, match="unfinished"):
        datagen.open_corpus(tmp_path)
    kill_once(tmp_path, "index/runs/*/done", table, "--workers", 1)
    resumed = datagen.make_corpus(table, tmp_path, workers=2)
    assert resumed.manifest == undisturbed.dataset.manifest
    assert behaviour(datagen.open_corpus(resumed)) == behaviour(undisturbed)
    assert not any(tmp_path.rglob("*.partial")) and not (tmp_path / "index/runs").exists()


def test_a_killed_dump_keeps_its_cleaned_pages(cli, tmp_path):
    pages = {f"Page {number}": f"See [[Last]]. <!-- {'.' * 2_100_000} -->" for number in range(6)}
    (tmp_path / "pages.xml").write_text(dump_xml(pages, {"Last": "Page 0"}))
    kill_once(tmp_path / "killed", ".datagen-staging/.scratch/000001.zst", tmp_path / "pages.xml", "--workers", 1)
    shutil.copytree(tmp_path / "killed", tmp_path / "marked")
    # A unit that is not cleaned again shows in the result, here as a repeat of the first.
    shutil.copy(
        tmp_path / "marked/.datagen-staging/.scratch/000000.zst",
        tmp_path / "marked/.datagen-staging/.scratch/000001.zst",
    )
    killed, marked, whole = (datagen.make_corpus("pages.xml", out, workers=1) for out in ("killed", "marked", "whole"))
    assert killed.manifest == whole.manifest and not (killed.path / ".datagen-staging").exists()
    assert marked.counts.dropped["duplicate_title"] == 1


def test_a_full_disk_while_indexing_is_one_error_and_the_run_resumes(tmp_path):
    arguments = [*DATAGEN, "corpus", "fiction", "--count", "2000", "--out", tmp_path]
    # Room for the shard, but not for the index.
    limit = 600_000, 600_000
    run = subprocess.run(
        arguments, capture_output=True, text=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert run.returncode == 1 and "cannot write" in run.stderr and "Traceback" not in run.stderr
    assert datagen.open_corpus(tmp_path).count("the") == 2000


def test_parquet_shards_without_an_index_are_the_same_corpus(large, tmp_path):
    _, corpus = large
    datagen.convert(corpus.dataset.path, out=tmp_path / "parquet", shards="parquet")
    assert not (tmp_path / "parquet/index").exists()
    assert behaviour(datagen.open_corpus(tmp_path / "parquet")) == behaviour(corpus)


def test_a_folder_of_links_as_the_hub_client_makes_is_indexed_in_the_cache(harbours, tmp_path, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "snapshot").mkdir()
    for name in ("manifest.json", "articles"):
        (tmp_path / "snapshot" / name).symlink_to(harbours.dataset.path / name)
    assert datagen.open_corpus(tmp_path / "snapshot").search("ships") == harbours.search("ships")
    assert not (tmp_path / "snapshot/index").exists()


@pytest.mark.parametrize("lost", ["seal.json", "links.values.npy", "text/*.idx", "text/meta.json"])
@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_bytes(b"{")])
def test_a_lost_or_cut_index_file_is_made_again(harbours, tmp_path, lost, damage):
    shutil.copytree(harbours.dataset.path, tmp_path / "copy")
    damage(next((tmp_path / "copy/index").glob(lost)))
    assert datagen.open_corpus(tmp_path / "copy").search("ships") == harbours.search("ships")


def test_a_lost_shard_is_made_again_by_the_same_command(cli, tmp_path):
    cli("corpus", "fiction", "--count", 200)
    before = datagen.open_dataset("data/corpus").manifest
    (tmp_path / "data/corpus/articles/train-00000.arrow").unlink()
    assert cli("corpus", "fiction", "--count", 200).code == 0
    assert datagen.open_dataset("data/corpus").manifest == before


def test_a_licence_given_afterwards_changes_the_card_and_makes_nothing_again(cli, tmp_path):
    def made_at():
        return [file.stat().st_mtime_ns for name in ("articles", "index/text") for file in out.glob(f"{name}/[!.]*")]

    out = tmp_path / "data/corpus"
    cli("corpus", "fiction", "--count", 200)
    before = made_at(), datagen.open_corpus(out).sha256
    assert cli("corpus", "fiction", "--count", 200, "--license", "mit", "--credit", "By the archive.").code == 0
    assert (made_at(), datagen.open_corpus(out).sha256) == before
    assert all(text in (out / "README.md").read_text() for text in ("license: mit", "By the archive."))


def test_backlinks_that_are_sorted_in_many_passes_are_the_links_reversed(monkeypatch, tmp_path):
    monkeypatch.setattr("datagen.retrac.corpus.graph._VALUES_PER_PASS", 50)
    corpus = datagen.open_corpus(datagen.make_corpus("fiction", tmp_path, count=300))
    links = [corpus.links[number].tolist() for number in range(300)]
    for target in range(300):
        assert corpus.backlinks[target].tolist() == [number for number in range(300) if target in links[number]]


def test_other_settings_are_refused_and_overwrite_replaces_the_index_too(cli):
    cli("corpus", "fiction", "--count", 200)
    first = datagen.open_corpus("data/corpus").titles[0]
    assert cli("corpus", "fiction", "--count", 200, "--seed", 1).code == 2
    cli("corpus", "fiction", "--count", 200, "--seed", 1, "--overwrite")
    corpus = datagen.open_corpus("data/corpus")
    assert first != corpus.titles[0] == next(corpus.dataset.rows())["title"]


def test_the_default_corpus_is_fictional_free_and_made_once():
    corpus = datagen.open_corpus()
    made_at = (corpus.dataset.path / "index/seal.json").stat().st_mtime_ns
    assert (corpus.fictional, corpus.license, len(corpus)) == (True, "cc0-1.0", 2000)
    assert (datagen.open_wiki().dataset.path / "index/seal.json").stat().st_mtime_ns == made_at


def test_a_corpus_pickles_as_its_folder(harbours):
    assert len(pickle.dumps(harbours)) < 5000
    assert pickle.loads(pickle.dumps(harbours)).page("Selwyn") == harbours.page("Selwyn")


def test_titles_that_differ_in_case_are_different_articles(corpus_of):
    corpus = corpus_of(Article(title="ACID", text="x", redirects=("Acid",)), Article(title="Acid", text="y"))
    assert [corpus.titles.find(name) for name in ("ACID", "Acid", "aCiD", "Alkali")] == [0, 1, 0, None]


@pytest.mark.parametrize(("source", "message"), [("wikipedia", "crawl one"), ("a.csv", "datagen corpus a.csv")])
def test_what_is_not_a_corpus_is_explained(cli, tmp_path, source, message):
    (tmp_path / "a.csv").touch()
    with pytest.raises(datagen.DatagenError, match=message):
        datagen.open_corpus(source)
