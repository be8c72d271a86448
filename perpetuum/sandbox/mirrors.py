"""Copies of the package managers' settings that hold the addresses of indexes and mirrors, and no login.

Each function takes the texts of the user's files, the one that prevails last. It raises ValueError for a
text that it cannot read.
"""

import io
import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from perpetuum.formats.urls import without_login

_PIP_KEYS = ("index-url", "extra-index-url", "trusted-host", "find-links", "no-index")
_UV_KEYS = ("index-url", "extra-index-url", "index-strategy", "native-tls", "allow-insecure-host")
_UV_INDEX_KEYS = ("name", "url", "default", "explicit", "format")
_CARGO_KEYS = {"source": ("registry", "replace-with"), "registries": ("index",)}
GO_KEYS = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE", "GOTOOLCHAIN")
_MAVEN_PROFILE = ("id", "activation", "repositories", "pluginRepositories")
# startup.sh fills in the proxy.
_MAVEN_OURS = (
    "<settings><localRepository>${env.XDG_CACHE_HOME}/maven/repository</localRepository>"
    "<proxies><proxy><id>perpetuum</id><protocol>http</protocol>"
    "<host>${env.PERPETUUM_PROXY_HOST}</host><port>PERPETUUM_PROXY_PORT</port>"
    "<username>${env.PERPETUUM_PROXY_USER}</username><password>${env.PERPETUUM_PROXY_PASSWORD}</password>"
    "<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy></proxies></settings>"
)


def pip_settings(texts: Sequence[str]) -> str:
    if not texts:
        return ""
    import configparser  # A keeper would hold it for a whole run.

    users, kept, copy = configparser.RawConfigParser(), configparser.RawConfigParser(), io.StringIO()
    try:
        for text in texts:
            users.read_string(text)
    except configparser.Error as error:
        raise ValueError from error
    for name in users.sections():
        values = ((key.replace("_", "-"), value) for key, value in users.items(name))
        kept[name] = {key: without_login(value) for key, value in values if key in _PIP_KEYS}
    kept.write(copy)
    return copy.getvalue()


def uv_settings(texts: Sequence[str]) -> str:
    users = _toml(texts)
    kept = _only(users, _UV_KEYS) | {"pip": _only(users.get("pip", {}), _UV_KEYS)}
    return _toml_text(kept | {"index": [_only(index, _UV_INDEX_KEYS) for index in users.get("index", ())]})


def npm_settings(texts: Sequence[str]) -> str:
    return _lines(texts, r"(@[\w.-]+:)?registry")


def go_settings(texts: Sequence[str]) -> str:
    return _lines(texts, "|".join(GO_KEYS))


def cargo_settings(texts: Sequence[str]) -> str:
    users = _toml(texts)
    return _toml_text(
        {
            table: {name: _only(entry, keys) for name, entry in users.get(table, {}).items()}
            for table, keys in _CARGO_KEYS.items()
        }
    )


def maven_settings(texts: Sequence[str], *, logins: bool = False) -> str:
    """The copy also names the sandbox's proxy, since Maven ignores HTTPS_PROXY."""
    if not texts:
        return _MAVEN_OURS
    from xml.etree import ElementTree  # A keeper would hold it for a whole run.

    try:
        kept, users = ElementTree.fromstring(_MAVEN_OURS), ElementTree.fromstring(texts[-1])
    except ElementTree.ParseError as error:
        raise ValueError from error
    for element in users.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.text = element.text and without_login(element.text)
    for profile in users.iterfind("profiles/profile"):  # Its properties are a usual place for tokens.
        profile[:] = [part for part in profile if part.tag in _MAVEN_PROFILE]
    wanted = ("mirrors", "profiles", "activeProfiles", "pluginGroups", *["servers"] * logins)
    kept.extend([part for part in users if part.tag in wanted])
    return ElementTree.tostring(kept, encoding="unicode")


def _lines(texts: Sequence[str], keys: str) -> str:
    lines = (line.strip() for text in texts for line in text.splitlines())
    return "".join(f"{without_login(line)}\n" for line in lines if re.match(rf"({keys})\s*=", line))


def _toml(texts: Sequence[str]) -> dict[str, Any]:
    return tomllib.loads(texts[-1]) if texts else {}


def _only(table: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: table[key] for key in keys if key in table}


def _toml_text(table: Mapping[str, Any]) -> str:
    return "".join(f"{_toml_value(key)} = {_toml_value(value)}\n" for key, value in table.items() if value)


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml_value(key)} = {_toml_value(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    return json.dumps(without_login(value) if isinstance(value, str) else value, ensure_ascii=False)
