"""Telling the secret values in a file of settings from the short and the common ones."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from urllib.parse import unquote

import yaml
from dotenv.parser import parse_stream

Found = Iterator[tuple[str, str]]  # a name that may be shown, and the value that may not

PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(.{60,20000}?)-----END ", re.DOTALL
)
KEY_FILE = re.compile(r"(?i)\.(key|p12|pfx|jks|keystore|der|gpg)$|secret|token|passw|credential")
_SHORTEST = 6
_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|(token|key|salt)(?![a-z])|(?<![a-z])(pass|pwd?|pin|pat|auth)(?![a-z])"
)
_PLAIN_NAME = re.compile(
    r"(?<![a-z])(name|user(name)?|host(name)?|domain|region|zone|model|env|mode|level|version|db|database"
    r"|bucket|tz|lang|locale|options|opts|flags|path|file|dir|home|sock|project(_id)?|image|branch|module"
    r"|type|provider|algorithm|ttl|timeout|header|prefix|enabled|no_proxy|method|driver|guard|strategy|scheme"
    r"|hasher|backend|required|audience|scopes?|realm|client_id|endpoint|deployment|queue|topic|title|profile"
    r"|timezone|target|format|charset|collation|log|limit|length|expiry|expires_in|lifetime|seconds|minutes"
    r"|hours|days|(partition|sort|cache|primary|routing)_key)$"
)
_PASSWORD_OF = re.compile(r"(password|passwd|pass|pwd|secret)_(db|database|user|host|bucket)$")
_COMMON = re.compile(
    r"(?i)[\W_]*|x+|(true|false|none|null|undefined|enabled|disabled|required|default|localhost|postgres(ql)?"
    r"|mysql|redis|guest|admin|root|user|minio(admin)?|(dev|test)(elopment|ing)?|local|production|staging"
    r"|example|dummy|fake|mock|placeholder|change|replace|me|this|your|my|here|not|a|api|pass(word)?|secret"
    r"|token|key|123(456?)?(78)?|[\W_])+|\$\{.*\}|\$[A-Z_]+|<.*>"
)
_ADDRESS = re.compile(r"([\w.+-]+@)?([a-z0-9-]+\.)+([a-z]+|\d+)(:\d+)?|[a-z-]+:\d+")
_PATH = re.compile(r"(~|\.\.?)?/.*|[\w.-]+(/[\w.-]+)*\.[a-z]{2,5}")
_DOTTED_NAME = re.compile(r"[A-Za-z_]+([./:]+[A-Za-z_]+)+")  # a class, a module or a time zone
_URL = re.compile(r"[a-zA-Z][\w+.:-]{0,30}://(?:([^\s/:@]*)(?::(\S*))?@)?[^\s/?#]*(\S*)")
# As in .npmrc, .pypirc, TOML, YAML, properties and source code; as in .netrc; and as in XML.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ \t]*(?:=>?|:(?!//))[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(?!\S*:_)([^\s"']+))"""
    r"|\b(password)[ \t]+([^\s=:]\S*)|<([\w.-]+)>([^<\s]+)</"
)
_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".exs")  # only what is quoted is a value
_COLON = re.compile(" *:")
_CHANGE_OF_KIND = re.compile(r"(?=[a-z][A-Z0-9]|[0-9][A-Za-z]|[A-Z][0-9])")


def secrets_in_file(path: PurePath, content: bytes, *, variables: bool = False) -> Found:
    """Yield the secrets of a file in any format. A line that is damaged hides no other."""
    name, text = path.name, content.decode(errors="surrogateescape").removeprefix("\ufeff")
    if "\0" in text or re.search("[\udc80-\udcff]", text):
        if KEY_FILE.search(name) and len(content) >= 16:
            yield name, text
        if "\0" in text:
            return
    yield from ((name, line) for line in key_lines(text))
    if variables or re.search(r"(^|\.)env(rc)?($|[._-])|\.vars$", name):
        for line in parse_stream(io.StringIO(text)):
            key, damaged, *_ = (*re.split("[=:]", line.original.string.strip(), maxsplit=1), "")
            if line.error:
                yield from secrets_in_value(key if key.isidentifier() else name, damaged.strip("\"' "))
            elif line.key:
                yield from secrets_in_value(line.key, line.value or "")
        return
    if len(words := text.split()) == 1 and not re.search(r"[=:].|</", words[0].rstrip("=")):
        if _is_secret("secret" if KEY_FILE.search(name) else "", words[0], doubt=False):
            yield name, words[0]
        return
    for key, value in _settings(name, text):
        yield from secrets_in_value(key, value, doubt=False)


def secrets_in_value(name: str, value: str, *, doubt: bool = True) -> Found:
    """Yield the value or its secret parts. With `doubt`, a long value is secret unless it is plainly not."""
    value = value.strip()
    if lines := key_lines(value):
        yield from ((name, line) for line in lines)
    elif urls := list(_URL.finditer(value)):
        yield from ((name, part) for url in urls for part in _url_secrets(url))
    elif _is_secret(name, value, doubt=doubt) and not re.match(r"""[{[]\s*["'{[]""", value):
        yield name, value
    if not lines and re.search(r"[\s;,{]", value):  # a header, a connection string or JSON
        inner = (each for key, each in _settings("", value) if _is_secret(key, each, doubt=False))
        tokens = (word for word in value.split() if re.fullmatch(r"[\w.+/=-]+", word) and _is_token(word))
        yield from ((name, each) for each in (*inner, *tokens) if not _PATH.fullmatch(each))


def key_lines(text: str) -> list[str]:
    """Return the lines of the private keys in a text, however their line ends are written."""
    bodies = (re.sub(r"\\+[nr]", "\n", body) for body in PRIVATE_KEY.findall(text))
    return [line for body in bodies for line in re.findall(r"[A-Za-z0-9+/]{16,}", body) if is_random(line)]


def is_random(text: str) -> bool:
    """Say whether letters, capitals and digits alternate, as they do not in words."""
    return len(_CHANGE_OF_KIND.findall(text)) >= 2


def _settings(name: str, text: str) -> Found:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict | list):
            yield from _leaves(name, parsed)
            return
    if name.endswith((".yaml", ".yml")):
        # Parsed and not loaded, so that no tag is refused and no alias unfolds.
        with suppress(yaml.YAMLError):
            key = name
            for event in yaml.parse(text):
                if isinstance(event, yaml.ScalarEvent):
                    yield key, event.value
                    is_key = event.end_mark and _COLON.match(text, event.end_mark.index)
                    key = event.value if is_key else name
                elif isinstance(event, yaml.MappingStartEvent):
                    key = ""
            return
    for found in _ASSIGNMENT.finditer(text.replace(";", "; ") if not name else text):
        if name.endswith(_SOURCE) and found.lastindex not in (2, 3):
            continue
        key, value, *_ = (group for group in found.groups() if group is not None)
        yield key, value if name else value.rstrip(";,")
    yield from ((name, url[0].rstrip("\"',")) for url in _URL.finditer(text))


def _leaves(name: str, node: object) -> Found:
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _leaves(key, child)
    elif isinstance(node, list):
        for child in node:
            yield from _leaves(name, child)
    elif isinstance(node, str):
        yield name, node


def _url_secrets(url: re.Match[str]) -> Iterator[str]:
    user, password, rest = url[1] or "", url[2] or "", url[3]
    database = rest.partition("?")[0].strip("/")
    if password and password not in (user, database) and not _COMMON.fullmatch(password):
        yield from {password, unquote(password)} if len(password) >= _SHORTEST else [f"{user}:{password}@"]
    yield from filter(_is_token, [user, *re.split(r"[/?&=#]", rest)])
    for key, value in re.findall(r"[?&;]([\w-]+)=([^&;#]+)", rest):
        if _is_secret(key, value, doubt=False):
            yield from {value, unquote(value)}


def _is_secret(name: str, value: str, *, doubt: bool) -> bool:
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if len(value) < _SHORTEST or (len(value) < 40 and _COMMON.fullmatch(value)):
        return False
    is_plain = _PLAIN_NAME.search(name) and not _PASSWORD_OF.search(name)
    if _SECRET_NAME.search(name) and not is_plain:
        is_path = _PATH.fullmatch(value) and not (re.fullmatch(r"[\w+/=]+", value) and is_random(value))
        return not (is_path and re.search(r"/|\.(json|pem|key)$", value))
    if _PATH.fullmatch(value) or _ADDRESS.fullmatch(value) or re.search(r"^-|\s", value):
        return False
    is_mixed = re.search(r"\d", value) and re.search(r"[^\W\d_]", value)
    is_long = len(value) >= (12 if is_mixed else 20) and re.search(r"[^\W\d_]{2}", value) and "," not in value
    return _is_token(value) or bool(doubt and is_long and not is_plain and not _DOTTED_NAME.fullmatch(value))


def _is_token(text: str) -> bool:
    """Say whether it holds a long run that only chance would write."""
    runs = re.findall(r"[A-Za-z0-9]{16,}", re.sub(r"(?<=[0-9a-f]{4})-(?=[0-9a-f]{4})", "", text))
    return any(len(_CHANGE_OF_KIND.findall(run)) >= len(run) / 5 for run in runs)
