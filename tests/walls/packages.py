"""A package index for pip and one for npm, as files for a test's server."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile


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
