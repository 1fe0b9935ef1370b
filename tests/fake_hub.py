"""Enough of the Hub's HTTP API, on loopback, to push a model and load it again."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = r"([\w-]+/[\w-]+)"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def head_of(self, repo):
        commits = self.server.commits[repo]
        return hashlib.sha1(f"{repo}{len(commits)}".encode()).hexdigest(), commits[-1]

    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        if path == "/api/validate-yaml":
            return self.reply({})
        if self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            repo = "{organization}/{name}".format(**json.loads(body))
            self.server.commits.setdefault(repo, [{}])
            self.server.settings.setdefault(repo, json.loads(body))
            return self.reply({"url": f"{self.server.url}/{repo}"})
        repo, action = re.match(f"/api/models/{REPO}/(preupload|commit)/", path).groups()
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.reply({"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]})
        files = dict(self.head_of(repo)[1])
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        self.server.commits[repo].append(files)
        sha = self.head_of(repo)[0]
        self.reply({"commitUrl": f"{self.server.url}/{repo}/commit/{sha}", "commitOid": sha})

    def do_GET(self):
        asked = re.fullmatch(f"(?:/api/models)?/{REPO}(?:/(\\w+)/[^/]+/?(.*))?", unquote(urlsplit(self.path).path))
        if not asked or asked[1] not in self.server.commits:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        (repo, action, name), (sha, files) = asked.groups(), self.head_of(asked[1])
        oids = {
            path: hashlib.sha1(content).hexdigest() for path, content in files.items() if path.startswith(name or "")
        }
        if action in (None, "revision"):
            return self.reply({"id": repo, "sha": sha, "siblings": [{"rfilename": path} for path in files]})
        if action == "tree":
            return self.reply([{"type": "file", "path": p, "size": len(files[p]), "oid": oids[p]} for p in oids])
        if name not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        self.reply(files[name], ETag=f'"{oids[name]}"', X_Repo_Commit=sha)

    do_HEAD = do_GET


@contextmanager
def fake_hub(token):
    """`commits[repo]` lists the repository's files after each commit."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits, server.settings, server.token = {}, {}, token
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
