"""`forge` in team.md. What is left out there comes from the `origin` remote."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from perpetuum.errors import Refused
from perpetuum.formats.declared import Setting
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import parse_branch


class ForgeKind(StrEnum):
    GITHUB = "github"
    GITEA = "gitea"
    FORGEJO = "forgejo"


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


def _logins(forge: Fields, key: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\s,@]+", " ".join(forge.texts(key)).lower()))


@dataclass(frozen=True)
class ForgeSettings:
    kind: ForgeKind | None = None
    url: Annotated[str, Setting(_url)] = ""
    repo: Annotated[str, Setting(_repo)] = ""
    label: str = "perpetuum"
    base: Annotated[str, Setting(parse_branch)] = ""  # empty: the repository's default branch
    questions: bool = False
    writers: Annotated[frozenset[str], Setting(read=_logins)] = frozenset()  # empty: all who may push
