"""What we ask of a forge, in the part that GitHub and Gitea answer alike."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from perpetuum.forge.web_api import ForgeFault, WebApi

NEVER = datetime.min.replace(tzinfo=UTC)
COMMAND = re.compile(r"\s*/perpetuum(?![\w/-]|\.\w)", re.IGNORECASE)


@dataclass(frozen=True)
class Issue:
    """A pull request is listed as one too."""

    number: int
    url: str
    title: str
    body: str
    author: str
    labels: tuple[str, ...]
    is_open: bool
    is_pull: bool
    updated_at: datetime


@dataclass(frozen=True)
class Labelling:
    by: str
    at: datetime
    title: str | None = None  # the issue's at that time, if it has changed since


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    is_open: bool
    merged: bool
    head: str
    updated_at: datetime
    base: str
    body: str


@dataclass(frozen=True)
class Remark:
    """A comment, a review's text, or a comment on a line."""

    key: str
    author: str
    text: str
    where: str = ""
    lines: str = ""  # the part of the diff that it is about
    demands: bool = False  # a request for changes, which needs no text
    has_lines: bool = False  # a review with comments on lines

    @property
    def asks_for_work(self) -> bool:
        """Whether it sends a Story back. Anything else is talk between people."""
        return self.demands or bool(
            self.text.strip() and (self.where or self.has_lines or COMMAND.match(self.text))
        )


@dataclass(frozen=True)
class CiCheck:
    name: str
    state: str  # green, red, running, or stopped: it ended with no verdict, as when cancelled
    text: str = ""
    url: str = ""
    job: int = 0  # whose log can be fetched
    jobless: bool = False  # a workflow that failed before any job began


class ForgeServer(ABC):
    page_size: dict[str, Any]

    def __init__(self, api: WebApi, only: frozenset[str] = frozenset()) -> None:
        self.api, self.only = api, only
        self._writers = {"": False}  # An account that has been deleted has no name.

    def is_writer(self, login: str) -> bool:
        """Whether their labels and words count: they have write access, and `forge.writers` allows it."""
        if login not in self._writers:
            self._writers[login] = (not self.only or login.lower() in self.only) and self.may_write(login)
        return self._writers[login]

    @abstractmethod
    def may_write(self, login: str) -> bool: ...

    def require_known_writers(self) -> None:
        """Refuse if the forge does not tell writers from readers."""

    @abstractmethod
    def labelling(self, number: int, label: str) -> Labelling | None:
        """The latest time that the issue was given this label."""

    @abstractmethod
    def edited_at(self, number: int) -> datetime | None:
        """When the issue's text last changed: NEVER, or None if the forge does not tell."""

    @abstractmethod
    def find_pull(self, branch: str, base: str) -> PullRequest | None: ...

    @abstractmethod
    def reviews(self, number: int) -> Iterator[Remark]:
        """Return the reviews that stand, with their comments on lines."""

    @abstractmethod
    def checks(self, commit: str) -> list[CiCheck]: ...

    def log(self, check: CiCheck) -> str:
        return self.api.tail(f"actions/jobs/{check.job}/logs") if check.job else ""

    def full_name(self) -> str:
        """Return the repository's `owner/name` of today. The forge answers to earlier ones too."""
        return str(self.api.get("")["full_name"])

    def has_issue(self, number: int) -> bool:
        """Say whether it is still here, and neither deleted nor moved to another repository."""
        try:
            place = re.search(r"([^/]+/[^/]+)/issues/\d+$", self.api.get(f"issues/{number}")["html_url"])
        except ForgeFault as fault:
            if fault.status not in (404, 410):
                raise
            return False
        repo = place[1].lower() if place else ""
        return repo in ("", self.api.address.repo.lower()) or repo == self.full_name().lower()

    def close_issue(self, number: int) -> None:
        self.api.write("PATCH", f"issues/{number}", state="closed")

    def describe_pull(self, number: int, body: str) -> None:
        self.api.write("PATCH", f"pulls/{number}", body=body)

    def may_push(self) -> bool:
        return bool(self.api.get("").get("permissions", {}).get("push", True))

    def issues(self, label: str, since: datetime | None) -> list[Issue]:
        """All that have changed since then. At first, the open ones with the label, and perhaps others."""
        query: dict[str, Any] = {"state": "open", "labels": label}
        if since:
            query = {"state": "all", "since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        found = {each["number"]: _issue(each) for each in self.api.each("issues", **query, **self.page_size)}
        return [found[number] for number in sorted(found)]

    def pull(self, number: int) -> PullRequest:
        return pull_from(self.api.get(f"pulls/{number}"))

    def open_pull(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        return pull_from(self.api.write("POST", "pulls", head=branch, base=base, title=title, body=body))

    def comments(self, number: int) -> list[Remark]:
        """Oldest first."""
        found = self.api.each(f"issues/{number}/comments", **self.page_size)
        return [Remark(f"comment:{each['id']}", login_of(each), each.get("body") or "") for each in found]

    def comment(self, number: int, text: str) -> None:
        self.api.write("POST", f"issues/{number}/comments", body=text)


def status_check(item: Any, state: str) -> CiCheck:
    """Return a commit's status as a check. `error` is a fault of the CI itself, and no verdict."""
    text = item.get("description") or ""
    states = {"success": "green", "skipped": "green", "failure": "red", "pending": "running"}
    cancelled = text == "Has been cancelled"  # Gitea Actions calls that a failure.
    state = "stopped" if cancelled else states.get(state, "stopped")
    return CiCheck(item["context"], state, text, item.get("target_url") or "")


def login_of(item: Any, key: str = "user") -> str:
    """Empty for an account that has been deleted."""
    return str((item.get(key) or {}).get("login", ""))


def pull_from(item: Any) -> PullRequest:
    merged, changed = bool(item.get("merged") or item.get("merged_at")), item["updated_at"]
    return PullRequest(
        item["number"],
        item["html_url"],
        item["state"] == "open",
        merged,
        item["head"]["sha"],
        datetime.fromisoformat(changed),
        item["base"]["ref"],
        item.get("body") or "",
    )


def _issue(item: Any) -> Issue:
    return Issue(
        number=item["number"],
        url=item["html_url"],
        title=item["title"],
        body=item.get("body") or "",
        author=login_of(item),
        labels=tuple(each if isinstance(each, str) else each["name"] for each in item.get("labels") or ()),
        is_open=item["state"] == "open",
        is_pull=bool(item.get("pull_request")),
        updated_at=datetime.fromisoformat(item["updated_at"]),
    )
