"""For each package manager: a package in a registry, a project that needs it, and the user's settings.

Each function returns the command that installs and uses the package, which prints `hello`. Only the user's
settings name the registry, and they hold a login too.
"""

import hashlib
import json
import os
import shutil
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tests.programs import program
from tests.sandbox.packages import serve_npm, serve_wheel
from tests.sandbox.world import SECRET, World

REGISTRY = "192.0.2.2"  # on the loopback of tests/with-systemd


@dataclass
class Machine:
    world: World
    url: str
    monkeypatch: object

    @property
    def url_with_login(self):
        return self.url.replace("//", f"//ann:{SECRET}@")

    def install(self, name):
        self.add_to_path(program(f"toolchain-{name}").parent)

    def install_node(self):
        self.add_to_path(program("node-22").parent)

    def add_to_path(self, folder):
        self.monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def serve(self, name, text=""):
        return _write(self.world.served / name, text)

    def project(self, name, files):
        """The words that go into it."""
        for path, text in files.items():
            _write(self.world.repo / name / path, text)
        return f"cd {self.world.repo / name}"


def pip(machine):
    serve_wheel(machine.world.served / "pip")
    settings = f"[global]\nindex-url = {machine.url_with_login}pip/simple\ntrusted-host = {REGISTRY}\n"
    machine.world.write(".config/pip/pip.conf", settings)
    return (
        f"{machine.project('pip', {'requirements.txt': 'greeting'})} && python3 -m venv --without-pip .venv"
        f" && {sys.executable} -m pip --python .venv install -qr requirements.txt"
        " && .venv/bin/python -c 'import greeting; print(greeting.WORD)'"
    )


def uv(machine):
    machine.install("uv")
    serve_wheel(machine.world.served / "uv")
    index = f'[[index]]\nurl = "{machine.url_with_login}uv/simple"\ndefault = true\n'
    machine.world.write(".config/uv/uv.toml", index)
    about = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["greeting"]\n'
    go_in = machine.project("uv", {"pyproject.toml": about})
    return f"{go_in} && uv run python -c 'import greeting; print(greeting.WORD)'"


def npm(machine):
    return (
        f"{_node_project(machine, 'npm')} && npm install --no-audit && node -p 'require(\"greeting\").word'"
    )


def pnpm(machine):
    program("toolchain-pnpm")
    return (
        f"{_node_project(machine, 'pnpm')} && pnpm --version | grep -q '^11' && pnpm install"
        ' && test -n "$(ls "$XDG_CACHE_HOME/pnpm")" && node -p \'require("greeting").word\''
    )


def _node_project(machine, name):
    machine.install_node()
    serve_npm(machine.world.served, machine.url)
    login = f"{machine.url.removeprefix('http:')}:_authToken={SECRET}"
    machine.world.write(".npmrc", f"registry={machine.url}\n{login}\n")
    about = {"name": "shop", "dependencies": {"greeting": "1.0.0"}}
    return machine.project(name, {"package.json": json.dumps(about)})


def cargo(machine):
    machine.install("rust")
    about = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    machine.serve("greeting-1.0.0/Cargo.toml", about.format("greeting"))
    source = machine.serve("greeting-1.0.0/src/lib.rs", 'pub const WORD: &str = "hello";').parents[1]
    with tarfile.open(crate := machine.serve("crates/greeting/1.0.0/download"), "w:gz") as archive:
        archive.add(source, source.name)
    entry = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate.read_bytes()).hexdigest()
    machine.serve("index/gr/ee/greeting", json.dumps(entry))
    machine.serve("index/config.json", json.dumps({"dl": f"{machine.url}crates"}))
    machine.world.write(
        ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "work"\n[registries.work]\n'
        f'index = "sparse+{machine.url}index/"\ntoken = "{SECRET}"\n',
    )
    files = {
        "Cargo.toml": about.format("shop") + '[dependencies]\ngreeting = "1"\n',
        "src/main.rs": 'fn main() { println!("{}", greeting::WORD) }',
    }
    return f"{machine.project('cargo', files)} && cargo run -q"


def go(machine):
    """A constant is printed by `go doc`, since a first build of Go's own library takes many seconds."""
    machine.install("go")
    module = "example.org/greeting"
    machine.serve(f"go/{module}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    machine.serve(f"go/{module}/@v/v1.0.0.mod", f"module {module}\n")
    with zipfile.ZipFile(machine.serve(f"go/{module}/@v/v1.0.0.zip"), "w") as archive:
        archive.writestr(f"{module}@v1.0.0/go.mod", f"module {module}\n")
        archive.writestr(f"{module}@v1.0.0/word.go", 'package greeting\n\nconst Word = "hello"\n')
    machine.world.write(".config/go/env", f"GOPROXY={machine.url_with_login}go\nGONOSUMDB=example.org\n")
    files = {
        "go.mod": f"module shop\n\ngo 1.21\n\nrequire {module} v1.0.0\n",
        "shop.go": f'package shop\n\nimport "{module}"\n\nconst Word = greeting.Word\n',
    }
    return (
        f"{machine.project('go', files)} && go mod tidy && go build && go doc greeting.Word | cut -sd'\"' -f2"
    )


def maven(machine):
    """It is installed as SDKMAN does it. The package is a parent, which Maven fetches with no plugin."""
    installed, candidates = program("toolchain-maven").parents[1], Path.home() / ".sdkman/candidates"
    prefix = next(above for above in installed.parents if (above / "conda-meta").is_dir())
    shutil.copytree(installed, candidates / "maven/3.9")
    (candidates / "java").mkdir()
    for name, target in (("maven", "3.9"), ("java", prefix / "lib/jvm")):
        (candidates / name / "current").symlink_to(target)
        machine.add_to_path(candidates / name / "current/bin")
    parent = "<groupId>org.example</groupId><artifactId>greeting</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    served = pom.format(f"{parent}<properties><word>hello</word></properties>")
    machine.serve(path := "maven/org/example/greeting/1/greeting-1.pom", served)
    machine.serve(f"{path}.sha1", hashlib.sha1(served.encode()).hexdigest())
    machine.world.write(
        ".m2/settings.xml",
        '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors><mirror><id>work</id>'
        f"<mirrorOf>*</mirrorOf><url>{machine.url}maven</url></mirror></mirrors><servers><server><id>work</id>"
        f"<username>ann</username><password>{SECRET}</password></server></servers></settings>",
    )
    own = pom.format(f"<parent>{parent}</parent><artifactId>shop</artifactId><name>${{word}}</name>")
    brief = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # Or Java would optimise for longer than it runs.
    go_in = machine.project("maven", {"pom.xml": own, ".mvn/jvm.config": brief})
    return f"{go_in} && mvn -B validate | sed 's/.*Building \\(.*\\) 1/\\1/'"


def playwright(machine):
    """The machine's Chromium stands where `playwright install` puts its own."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = Path(driver.chromium.executable_path)
    assert browser.is_relative_to(Path.home())
    _write(browser, f'#!/bin/sh\nexec {program("chromium")} "$@"\n').chmod(0o755)
    test = (
        "from playwright.sync_api import sync_playwright\n"
        "with sync_playwright() as driver:\n"
        "    page = driver.chromium.launch(channel='chromium').new_page()\n"
        "    page.goto('http://127.0.0.1:8000/page.html')\n"
        "    print(page.inner_text('p'))\n"
    )
    go_in = machine.project("playwright", {"test.py": test, "page.html": "<p>hel<b>lo</b>"})
    server = f"{sys.executable} -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1"
    return f"{go_in} && ({server} &) && {sys.executable} test.py"


TOOLCHAINS = (pip, uv, npm, pnpm, cargo, go, maven, playwright)


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
