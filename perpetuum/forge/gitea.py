"""Gitea, and Forgejo, which has its API."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import quote

from perpetuum.forge.server import (
    NEVER,
    CiCheck,
    ForgeServer,
    Labelling,
    PullRequest,
    Remark,
    login_of,
    pull_from,
    status_check,
)
from perpetuum.forge.web_api import ForgeDown, ForgeFault, expecting

_PAGE = 50
_WRITING = ("write", "admin", "owner")


class Gitea(ForgeServer):
    page_size = {"limit": _PAGE}  # noqa: RUF012

    @cached_property
    def _assignable(self) -> set[str]:
        """Only an administrator may ask for somebody's permission, but all writers can be assigned."""
        return {each["login"].lower() for each in self.api.each("assignees")}

    @cached_property
    def _reading_teams(self) -> list[str]:
        """Their members can be assigned too, and only the organisation's owners may ask who they are."""
        teams = []
        with expecting(405):  # The repository is a person's.
            teams = list(self.api.each("teams"))
        return [
            team["name"]
            for team in teams
            if (team.get("units_map") or {}).get("repo.code", team["permission"]) not in _WRITING
        ]

    def may_write(self, login: str) -> bool:
        if assignable := login.lower() in self._assignable:
            self.require_known_writers()
        return assignable

    def require_known_writers(self) -> None:
        if not self.only and (teams := self._reading_teams):
            raise ForgeFault(
                f"{self.api.address.page} does not tell its writers from the members of "
                f"{', '.join(teams)}, who may not push. Name those whose labels and comments count "
                "in team.md, as in `forge: {writers: [ana, ben]}`."
            )

    def labelling(self, number: int, label: str) -> Labelling | None:
        found = None
        for event in self._numbered(f"issues/{number}/timeline"):
            name = (event.get("label") or {}).get("name", "")
            if event["type"] == "label" and event["body"] == "1" and name.lower() == label.lower():
                found = Labelling(login_of(event), datetime.fromisoformat(event["created_at"]))
            elif event["type"] == "change_title" and found and found.title is None:
                found = replace(found, title=event["old_title"])
        return found

    def edited_at(self, number: int) -> datetime | None:
        """The API does not tell. The web page's list of edits does, for a public repository."""
        with suppress(ForgeFault, ForgeDown, KeyError, TypeError, ValueError):
            edits = self.api.get(f"{self.api.address.page}/issues/{number}/content-history/list")["results"]
            times = [re.findall(r'datetime="([^"]+)"', edit["name"])[-1:] or [""] for edit in edits or ()]
            return max((datetime.fromisoformat(each[0]) for each in times), default=NEVER)
        return None

    def find_pull(self, branch: str, base: str) -> PullRequest | None:
        with expecting(404):
            return pull_from(self.api.get(f"pulls/{quote(base, safe='')}/{quote(branch)}"))
        return None

    def reviews(self, number: int) -> Iterator[Remark]:
        for review in self._numbered(f"pulls/{number}/reviews"):
            if review["state"] in ("PENDING", "REQUEST_REVIEW") or review.get("dismissed"):
                continue
            yield Remark(
                f"review:{review['id']}",
                login_of(review),
                review["body"],
                demands=review["state"] == "REQUEST_CHANGES",
                has_lines=bool(review["comments_count"]) and review["state"] != "APPROVED",
            )
            path = f"pulls/{number}/reviews/{review['id']}/comments"
            for each in self.api.each(path) if review["comments_count"] else ():
                where = f"{each['path']}:{each['position'] or each['original_position']}"
                yield Remark(f"line:{each['id']}", login_of(each), each["body"], where, each["diff_hunk"])

    def checks(self, commit: str) -> list[CiCheck]:
        statuses = self._numbered(f"commits/{commit}/status", "statuses")
        return [status_check(each, each["status"]) for each in statuses]

    def log(self, check: CiCheck) -> str:
        """A status of Gitea Actions links to the run and to the job's place in it."""
        if not (found := re.search(r"/actions/runs/\d+/jobs/\d+$", check.url)):
            return ""
        with suppress(ForgeFault):  # Only an owner may list jobs, and the link's numbers are not their ids.
            for job in self._numbered("actions/jobs", "jobs", status="failure"):
                if job["html_url"].endswith(found[0]):
                    return self.api.tail(f"actions/jobs/{job['id']}/logs")
        # The web pages ignore a token, so this serves only for a public repository.
        return self.api.tail(f"{self.api.address.page}{found[0]}/logs")

    def _numbered(self, path: str, within: str = "", **query: object) -> Iterator[Any]:
        """These lists send no `Link`, and a page may be short because of what was filtered out of it."""
        before = None
        for page in count(1):
            body = self.api.get(path, page=page, limit=_PAGE, **query)
            if not (items := body[within] if within else body) or items == before:
                return
            before = items
            yield from before
