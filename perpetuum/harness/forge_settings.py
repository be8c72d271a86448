"""`forge` and `max_open_prs` in team.md. What is left out there comes from the `origin` remote."""

import re
from dataclasses import dataclass
from enum import StrEnum

from perpetuum.errors import Refused
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import parse_choice

_KEYS = ("kind", "url", "repo", "label", "base", "questions", "writers")


class ForgeKind(StrEnum):
    GITHUB = "github"
    GITEA = "gitea"
    FORGEJO = "forgejo"


@dataclass(frozen=True)
class ForgeSettings:
    kind: ForgeKind | None = None
    url: str = ""
    repo: str = ""
    label: str = "perpetuum"
    base: str = ""  # empty: the repository's default branch
    questions: bool = False
    max_open_prs: int = 5
    warnings: tuple[str, ...] = ()
    writers: frozenset[str] = frozenset()  # in lower case; empty: all who may push


def read_forge(fields: Fields, *, needed: bool) -> ForgeSettings | None:
    """None for a project without a forge."""
    most = fields.number("max_open_prs", ForgeSettings.max_open_prs, least=1)
    if fields.raw("forge") is None and not needed:
        return None
    forge = fields.section("forge", _KEYS, shorthand="kind")
    return ForgeSettings(
        kind=forge.parsed("kind", lambda text: parse_choice(text, ForgeKind), None),
        url=forge.parsed("url", _url, ""),
        repo=forge.parsed("repo", _repo, ""),
        label=forge.text("label", ForgeSettings.label),
        base=forge.parsed("base", _branch, ""),
        questions=forge.flag("questions", False),
        max_open_prs=most,
        warnings=forge.warnings,
        writers=frozenset(re.findall(r"[^\s,@]+", " ".join(forge.texts("writers")).lower())),
    )


def _url(text: str) -> str:
    url = text if "://" in text else f"https://{text}"
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~-]*)?", url, re.IGNORECASE):
        # The text is not repeated, because it may hold a password.
        raise Refused("write the server's address, with no login, as in https://git.example.com.")
    return re.sub(r"(/api/v[13])?/*$", "", url)


def _repo(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo := text.strip("/").removesuffix(".git")):
        raise Refused("write the owner and the name, as in owner/shop.")
    return repo


def _branch(text: str) -> str:
    if re.search(r"[\s~^:?*\[\\]|\.\.|^[-/]|/$", text):
        raise Refused(f"{text!r} cannot be a branch. Name one, such as main.")
    return text
