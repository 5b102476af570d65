"""As much of the Hub as a push and a download need, on the loopback interface."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from hf_xet import hash_files

from tests.loopback import Handler, LoopbackServer

WRITER, READER = "hf_may_write", "hf_may_read"
_REPO = r"(?P<name>[^/]+/[^/]+)"


class Refusal(Exception):
    def __init__(self, status, message, code=""):
        self.status, self.headers = status, {"X-Error-Message": message, "X-Error-Code": code}


@dataclass
class Repo:
    private: bool
    history: dict = field(default_factory=dict)
    """Each commit's files: a path and the sha256 of its content."""

    @property
    def head(self):
        return next(reversed(self.history))


class Hub(LoopbackServer):
    """Contents lie in `folder`. `before` maps a route's name to a function that runs first, and may refuse."""

    def __init__(self, folder):
        super().__init__(_Handler)
        self.folder, self.repos, self.requests, self.uploads, self.before = folder, {}, [], [], {}
        folder.mkdir(parents=True, exist_ok=True)
        self.url, self.xet_v2 = self.origin, False

    def files(self, name):
        repo = self.repos[name]
        return repo.history[repo.head]

    def text(self, name, path):
        return (self.folder / self.files(name)[path]).read_text()

    def edit(self, name, texts):
        """Commit as a user of the web pages would, making the repo if need be."""
        repo = self.repos.setdefault(name, Repo(private=True))
        files = self.files(name) if repo.history else {".gitattributes": self.store(b"*.parquet filter=lfs\n")}
        self.commit(repo, files | {path: self.store(text.encode()) for path, text in texts.items()})

    def commit(self, repo, files):
        repo.history[hashlib.sha1(repr((self.url, len(repo.history), files)).encode()).hexdigest()] = files

    def store(self, content):
        digest = hashlib.sha256(content).hexdigest()
        (self.folder / digest).write_bytes(content)
        return digest


def environment(hub, home):
    """What points a process at the loopback Hub, and at nothing else."""
    quiet = {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    return {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_TOKEN": WRITER, "HF_HUB_OFFLINE": "0", **quiet}


class _Handler(Handler):
    ROUTES = (
        ("create", "POST /api/repos/create"),
        ("accept", "POST /api/validate-yaml"),
        ("preupload", f"POST /api/datasets/{_REPO}/preupload/main"),
        ("batch", rf"POST /datasets/{_REPO}\.git/info/lfs/objects/batch"),
        ("upload", r"PUT /blobs/(?P<digest>\w+)"),
        ("commit", f"POST /api/datasets/{_REPO}/commit/main"),
        ("info", f"GET /api/datasets/{_REPO}(?:/revision/(?P<revision>.+))?"),
        ("tree", f"GET /api/datasets/{_REPO}/tree/(?P<revision>[^/]+)/?(?P<folder>.*)"),
        ("resolve", f"(?:GET|HEAD) /datasets/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)"),
    )

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        request = f"{self.command} {unquote(urlsplit(self.path).path)}"
        self.owner.requests.append(request)
        self.status, self.extra = 200, {}
        try:
            matches = ((route, match) for route, pattern in self.ROUTES if (match := re.fullmatch(pattern, request)))
            route, match = next(matches, (None, None))
            if not route:
                raise Refusal(404, "No such page")
            self.owner.before.get(route, lambda: None)()
            answer = getattr(self, route)(**match.groupdict())
        except Refusal as refusal:
            self.status, self.extra, answer = refusal.status, refusal.headers, {}
        self.send(answer, self.status, self.extra)

    do_HEAD = do_POST = do_PUT = do_GET

    def at(self, name, revision=None):
        repo = self.owner.repos.get(name)
        if not repo or (repo.private and self.token not in (WRITER, READER)):
            raise Refusal(404 if self.token in (WRITER, READER) else 401, "Repository not found", "RepoNotFound")
        commit = repo.head if revision in (None, "main") else revision
        if commit not in repo.history:
            raise Refusal(404, "Invalid rev id", "RevisionNotFound")
        return commit, repo.history[commit]

    def must_write(self):
        if self.token != WRITER:
            raise Refusal(403, "Read-only token") if self.token == READER else Refusal(401, "Invalid credentials")

    def create(self):
        self.must_write()
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        if name not in self.owner.repos:
            self.owner.edit(name, {})
            self.owner.repos[name].private = bool(asked.get("private") or asked.get("visibility") == "private")
        return {"url": f"{self.owner.url}/datasets/{name}"}

    def accept(self):
        licenses = re.findall(r"^license: (.+)$", json.loads(self.body)["content"], re.MULTILINE)
        if any(" " in license for license in licenses):
            self.status = 400
            return {"errors": [{"message": '"license" must be one of [apache-2.0, mit, cc0-1.0, other]'}]}
        return {}

    def preupload(self, name):
        self.must_write()
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".parquet") else "regular" for path in paths}
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}

    def batch(self, name):
        self.must_write()
        objects = json.loads(self.body)["objects"]
        for item in objects:
            if not (self.owner.folder / item["oid"]).exists():
                item["actions"] = {"upload": {"href": f"{self.owner.url}/blobs/{item['oid']}?signature=SECRET"}}
        return {"objects": objects}

    def upload(self, digest):
        self.owner.uploads.append(self.owner.store(self.body))
        return {}

    def commit(self, name):
        self.must_write()
        head, files = self.at(name)
        files = dict(files)
        for kind, value in ((line["key"], line["value"]) for line in map(json.loads, self.body.splitlines())):
            if kind == "header" and value.get("parentCommit", head) != head:
                raise Refusal(412, "A commit has happened since")
            if kind == "file":
                files[value["path"]] = self.owner.store(base64.b64decode(value["content"]))
            elif kind == "lfsFile":
                if not (self.owner.folder / value["oid"]).exists():
                    raise Refusal(400, "The LFS pointer names a file that was not uploaded")
                files[value["path"]] = value["oid"]
            elif kind == "deletedFile" and not files.pop(value["path"], None):
                raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        self.owner.commit(self.owner.repos[name], files)
        head = self.owner.repos[name].head
        return {"commitOid": head, "commitUrl": f"{self.owner.url}/datasets/{name}/commit/{head}"}

    def info(self, name, revision):
        commit, files = self.at(name, revision)
        siblings = [{"rfilename": path} for path in files]
        return {"id": name, "sha": commit, "private": self.owner.repos[name].private, "siblings": siblings}

    def tree(self, name, revision, folder):
        prefix, entries = f"{folder}/" if folder else "", {}
        for path, digest in self.at(name, revision)[1].items():
            if not path.startswith(prefix):
                continue
            child, deeper, _ = path.removeprefix(prefix).partition("/")
            if deeper:
                entries[prefix + child] = {"type": "directory", "oid": "0" * 40}
            if not deeper or "recursive=true" in self.path.lower():
                entries[path] = self.entry(path, digest)
        if not entries:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        return [{"path": path, **entry} for path, entry in entries.items()]

    def entry(self, path, digest):
        file = self.owner.folder / digest
        size = file.stat().st_size
        if path.endswith(".parquet") and self.owner.xet_v2:
            return {"type": "file", "size": size, "oid": digest[:40], "xetHash": hash_files([str(file)])[0].hash}
        if path.endswith(".parquet"):
            lfs = {"oid": digest, "size": size, "pointerSize": 130}
            return {"type": "file", "size": size, "oid": digest[:40], "lfs": lfs}
        return {"type": "file", "size": size, "oid": hashlib.sha1(b"blob %d\0" % size + file.read_bytes()).hexdigest()}

    def resolve(self, name, revision, path):
        commit, files = self.at(name, revision)
        if path not in files:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        self.extra = {"X-Repo-Commit": commit, "ETag": f'"{files[path]}"'}
        content = (self.owner.folder / files[path]).read_bytes()
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            self.status = 206
            return content[int(wanted[1]) : int(wanted[2] or len(content)) + 1]
        return content
