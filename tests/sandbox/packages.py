"""A Python and Node project, and an index for pip and one for npm, as files for a test's server."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile

from tests.support import git

PREPARE = [
    "python3 -m venv --without-pip .venv",
    f"{sys.executable} -m pip --python .venv install -qr requirements.txt",
    "npm install",
]
CHECKS = [".venv/bin/python test.py", "node test.js"]
_PYTHON_TEST = "import greeting\nassert greeting.WORD == 'hello'\nprint('python passes')\n"
_NODE_TEST = """\
const server = require("http").createServer((_, reply) => reply.end(require("greeting").word));
server.listen(0, "127.0.0.1", async () => {
  const said = await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
  console.log(said === "hello" ? "node passes" : process.exit(1));
  process.exit(0);
});
"""


def add_project(repo, served, index):
    """Commit it, and serve what it needs."""
    serve_wheel(served)
    serve_npm(served, index)
    files = {
        "package.json": json.dumps({"name": "shop", "dependencies": {"greeting": "1.0.0"}}),
        ".npmrc": f"registry={index}\npackage-lock=false\naudit=false\nupdate-notifier=false\n",
        "requirements.txt": f"--index-url {index}simple\ngreeting\n",
        ".gitignore": ".venv\nnode_modules\n",
        "test.py": _PYTHON_TEST,
        "test.js": _NODE_TEST,
    }
    for name, text in files.items():
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Add the project")


def serve_wheel(folder):
    (place := folder / "simple" / "greeting").mkdir(parents=True)
    name, about = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    with zipfile.ZipFile(place / name, "w") as wheel:
        wheel.writestr("greeting.py", "WORD = 'hello'\n")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    (place / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>')


def serve_npm(folder, url):
    about = {"name": "greeting", "version": "1.0.0"}
    with tarfile.open(path := folder / "greeting.tgz", "w:gz") as archive:
        for name, text in {"package.json": json.dumps(about), "index.js": "exports.word = 'hello'"}.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()
    version = about | {"dist": {"tarball": f"{url}greeting.tgz", "integrity": f"sha512-{digest}"}}
    listing = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (folder / "greeting").write_text(json.dumps(listing))
