"""Makes an article of each document in a folder, and turns the links between the files into links between articles."""

import hashlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import msgspec

from datagen.retrac.corpus.sources.documents import UnreadableFileError
from datagen.retrac.corpus.sources.documents.formats import FORMATS, WIKI_LINK
from datagen.retrac.corpus.sources.documents.html_text import plain_text
from datagen.retrac.corpus.sources.mentions import add_links, write_names
from datagen.retrac.corpus.sources.source import (
    MAX_TEXT_CHARS,
    MAX_TITLE_CHARS,
    ArticleSource,
    Dropped,
    WorkFolder,
    clean_name,
    in_units,
    terms_of_table,
)
from datagen.runtime.options import require
from datagen.runtime.terminal import log, printable, progress
from datagen_formats.articles import Article, Fact
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import Input, Manifest, sha256_of
from datagen_formats.schemas import storable_text

BASE_URL = "https://docs.example/"
UNREADABLE = "unreadable_file"

_NOT_CONTENT = re.compile(r"\.|~\$|(?:node_modules|__pycache__|site-packages|__MACOSX)$")
_LICENCE_FILE = re.compile(r"(?i)(?:licen[cs]e|copying)(?:\.\w+)?")
_OTHER_DOCUMENTS = (".doc", ".odt", ".rtf", ".rst", ".epub", ".pptx", ".xlsx", ".tex", ".ipynb", ".adoc")
_FOLDER_PAGES = ("index", "readme", "_index")
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:|//")
_CATEGORY_FIELDS, _ALIAS_FIELDS = ("tags", "tag", "categories", "category"), ("aliases", "alias")
# These fields of front matter set how a site shows the page, and say nothing of its subject.
_SITE_FIELD = re.compile(
    r"title|layout|template|permalink|slug|url|id|uid|draft|publish(?:ed)?|weight|order|toc|comments|image|icon"
    r"|(?:sidebar|nav|hide|css|menu|redirect).*"
)


class _Document(msgspec.Struct):
    name: str
    """The file's path inside the folder."""
    article: Article | None = None
    """Its links are still addresses, and another document may have its title."""
    fault: str = ""
    left_out: dict[str, int] = {}


def find_documents(path: Path) -> list[Path]:
    """The documents at or below `path`, without hidden ones and without the folders that datagen wrote."""
    return [file for file in _files(path) if file.suffix.lower() in FORMATS and not _LICENCE_FILE.fullmatch(file.name)]


def _files(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise DatagenError(f"{error.filename} cannot be listed ({error.strerror}); allow that, or move it away")

    if not path.is_dir():
        yield path
        return
    for folder, inner, names in os.walk(path, onerror=refuse):
        inner[:] = sorted(name for name in inner if not (_NOT_CONTENT.match(name) or is_dataset(Path(folder, name))))
        yield from (Path(folder, name) for name in sorted(names) if not _NOT_CONTENT.match(name))


def is_dataset(folder: Path) -> bool:
    try:
        Manifest.load(folder)
    except (DatagenError, OSError):
        return False
    return True


def documents_source(path: Path, files: Sequence[Path], count: int | None) -> ArticleSource:
    """`path` is the file or folder that the user named, and `files` are the documents there."""
    root, files = path if path.is_dir() else path.parent, files[:count]
    if heavy := next((file for file in files if FORMATS[file.suffix.lower()].needs_extra), None):
        require("documents", f"reading PDF and Word files such as {heavy}")
    if others := [file for file in _files(path) if file.suffix.lower() in _OTHER_DOCUMENTS]:
        formats = ", ".join(sorted({file.suffix.lower() for file in others}))
        message = "warning: %s files of other formats (%s) are not read, such as %s; save them as .docx or .md"
        log.warning(message, len(others), formats, printable(_name(root, others[0])))
    left_out: Counter[str] = Counter()

    def read(work: WorkFolder) -> Iterator[Article | Dropped]:
        units, titles = [], {}
        with progress("Reading documents", len(files)) as advance:
            for unit in work.map(partial(_read_all, root), in_units(files, _work_of), list[_Document]):
                units.append(unit)
                for document in unit.load():
                    left_out.update(document.left_out)
                    if document.article:
                        titles[document.name] = document.article.title
                    else:
                        log.warning("warning: left out %s, since %s", printable(document.name), document.fault)
                    advance(1)
        if not titles:
            raise DatagenError(f"no document in {path} can be read; the warnings above say what would help")
        targets, names = _LinkTargets(titles), work.path / "names"

        def articles() -> Iterator[list[Article]]:
            return ([targets.linked(it.name, it.article) for it in unit.load() if it.article] for unit in units)

        write_names(articles(), names)
        linking = replace(work, path=work.path / "linked")
        for linked in linking.map(partial(_with_mentions, names), articles(), list[Article]):
            yield from linked.load()
        yield from [UNREADABLE] * (len(files) - len(titles))

    name = storable_text(path.resolve().name)
    listing = msgspec.json.encode([(_name(root, file), _fingerprint(file)) for file in files])
    return ArticleSource(
        read=read,
        name=name,
        settings={"count": count},
        files=tuple(files),
        inputs=(Input(name, hashlib.sha256(listing).hexdigest()),),
        terms=terms_of_table(path, ""),
        size=len(files),
        left_out=left_out,
    )


def _name(root: Path, file: Path) -> str:
    return storable_text(file.relative_to(root).as_posix())


def _check_size(file: Path) -> int:
    if not file.is_file():
        raise UnreadableFileError("it is a broken link, or no ordinary file")
    limit_mb = FORMATS[file.suffix.lower()].max_mb
    if (size := file.stat().st_size) > limit_mb << 20:
        raise UnreadableFileError(f"it is over {limit_mb} MB; split it")
    return size


def _fingerprint(file: Path) -> str:
    try:
        _check_size(file)
        return sha256_of(file)
    except (OSError, UnreadableFileError):
        return UNREADABLE


def _work_of(file: Path) -> int:
    """A byte of a document takes several times as long as a byte of a dump, for which the units are sized."""
    return 4 * file.stat().st_size if file.is_file() else 0


def _read_all(root: Path, files: list[Path]) -> list[_Document]:
    documents = []
    for file in files:
        name, left_out = _name(root, file), Counter[str]()
        try:
            documents.append(_Document(name, _read(file, name, left_out), left_out=left_out))
        except UnreadableFileError as error:
            documents.append(_Document(name, fault=str(error)))
        except RecursionError:
            documents.append(_Document(name, fault="its elements are nested hundreds deep; close those that are open"))
        except Exception as error:  # noqa: BLE001 (the libraries raise errors of every kind for a damaged file)
            cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
            documents.append(_Document(name, fault=f"it is damaged or cannot be opened ({cause})"))
    return documents


def _read(file: Path, name: str, left_out: Counter[str]) -> Article:
    _check_size(file)
    parsed = FORMATS[file.suffix.lower()].read(file)
    plain, fields = plain_text(parsed.page, left_out), parsed.front_matter
    path = PurePosixPath(name)
    stem = path.parent.name or path.stem if path.stem.lower() in _FOLDER_PAGES else path.stem
    names = map(clean_name, [*fields.get("title", [])[:1], plain.title, stem.replace("_", " "), name])
    title = next((each for each in names if 0 < len(each) <= MAX_TITLE_CHARS), "Untitled")
    # A heading that did not become the title is still part of the text.
    text = "\n\n".join(filter(None, [plain.title * (clean_name(plain.title) != title), plain.text])) or plain.title
    if not text.strip():
        raise UnreadableFileError("it holds no text")
    if len(text) > MAX_TEXT_CHARS:
        raise UnreadableFileError(f"it holds over {MAX_TEXT_CHARS:,} characters; split it")
    own = (it for it in fields if it not in _CATEGORY_FIELDS + _ALIAS_FIELDS and not _SITE_FIELD.fullmatch(it))
    return Article(
        title=title,
        url=BASE_URL + quote(name),
        text=text,
        links=tuple(plain.links),
        anchors=tuple(plain.links.values()),
        categories=tuple(value for field in _CATEGORY_FIELDS for value in fields.get(field, [])),
        # In Hugo, an alias is an old address.
        redirects=tuple(value for field in _ALIAS_FIELDS for value in fields.get(field, []) if value[0] != "/"),
        facts=tuple(Fact(field.replace("_", " "), value) for field in own for value in fields[field]),
    )


class _LinkTargets:
    """Gives each document a title of its own, and finds the document that an address means."""

    def __init__(self, titles: dict[str, str]) -> None:
        uses = Counter(title.casefold() for title in titles.values())
        self._titles = {
            name: title if uses[title.casefold()] == 1 else clean_name(f"{title[:120]} ({name[-120:]})")
            for name, title in titles.items()
        }
        self._by_path: dict[str, list[str]] = {}
        self._by_wiki_name: dict[str, list[str]] = {}
        for name, title in titles.items():
            path = PurePosixPath(_path_key(name))
            for key in {str(path), *[str(path.parent)] * (path.name in _FOLDER_PAGES)}:
                self._by_path.setdefault(key, []).append(name)
            for key in {_wiki_key(str(path)), _wiki_key(path.name), _wiki_key(title)}:
                self._by_wiki_name.setdefault(key, []).append(name)

    def linked(self, name: str, article: Article) -> Article:
        """The article with its final title, and with only the links that lead to other documents."""
        anchors: dict[str, str] = {}
        for address, words in zip(article.links, article.anchors, strict=True):
            if (target := self._find(name, address)) not in (None, name):
                title = self._titles[target or ""]
                anchors.setdefault(title, "" if words == title else words)
        changes = {"title": self._titles[name], "links": tuple(anchors), "anchors": tuple(anchors.values())}
        return msgspec.structs.replace(article, **changes)

    def _find(self, source: str, address: str) -> str | None:
        if address.startswith(WIKI_LINK):
            found = self._by_wiki_name.get(_wiki_key(_path_key(address.removeprefix(WIKI_LINK).partition("#")[0])), [])
        elif _SCHEME.match(address) or not (written := unquote(re.split("[?#]", address)[0]).replace("\\", "/")):
            return None
        else:
            path = posixpath.normpath(posixpath.join("/", posixpath.dirname(source), written)).lstrip("/") or "."
            # A site's pages link to `guide.html` or `guide/` where its folder has `guide.md`.
            found = [path] if path in self._titles else self._by_path.get(_path_key(path), [])
        return found[0] if len(found) == 1 else None


def _path_key(path: str) -> str:
    stem, suffix = posixpath.splitext(clean_name(path).casefold())
    return stem if suffix in FORMATS else stem + suffix


def _wiki_key(name: str) -> str:
    return " ".join(re.split(r"[-_\s]+", name.casefold()))


def _with_mentions(names: Path, articles: list[Article]) -> list[Article]:
    """A document that links to no other gets a link for each title that it mentions."""
    mentioning = iter(add_links(names, [article for article in articles if not article.links]))
    return [article if article.links else next(mentioning) for article in articles]
