"""GitHub, with Enterprise."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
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
)
from perpetuum.forge.web_api import ForgeFault, WebApi

_RED = ("failure", "timed_out", "startup_failure")
_EDITED = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }"""


class GitHub(ForgeServer):
    page_size = {"per_page": 100}  # noqa: RUF012

    def __init__(self, api: WebApi, only: frozenset[str] = frozenset()) -> None:
        super().__init__(api, only)
        self._writers = {"": False}

    def may_write(self, login: str) -> bool:
        if login not in self._writers:
            try:
                permission = self.api.get(f"collaborators/{quote(login)}/permission")["permission"]
            except ForgeFault as fault:
                if fault.status != 404:
                    raise
                permission = "none"
            self._writers[login] = permission in ("admin", "write")
        return self._writers[login]

    def labelling(self, number: int, label: str) -> Labelling | None:
        found = None
        for event in self.api.each(f"issues/{number}/events", **self.page_size):
            if event["event"] == "labeled" and event["label"]["name"].lower() == label.lower():
                found = Labelling(login_of(event, "actor"), datetime.fromisoformat(event["created_at"]), None)
            elif event["event"] == "renamed" and found and found.title is None:
                found = replace(found, title=event["rename"]["from"])
        return found

    def edited_at(self, number: int) -> datetime | None:
        """Only GraphQL tells."""
        address = self.api.address
        owner, name = address.repo.split("/")
        with suppress(ForgeFault, KeyError, TypeError):
            variables = {"owner": owner, "name": name, "number": number}
            answer = self.api.post(
                f"{address.api.removesuffix('/v3')}/graphql", query=_EDITED, variables=variables
            )
            edited = answer["data"]["repository"]["issue"]["lastEditedAt"]
            return datetime.fromisoformat(edited) if edited else NEVER
        return None

    def find_pull(self, branch: str, base: str) -> PullRequest | None:
        head = f"{self.api.address.repo.partition('/')[0]}:{branch}"
        return next(map(pull_from, self.api.each("pulls", head=head, state="all")), None)

    def reviews(self, number: int) -> Iterator[Remark]:
        void = set()
        for review in self.api.each(f"pulls/{number}/reviews", **self.page_size):
            if review["state"] in ("PENDING", "DISMISSED"):
                void.add(review["id"])
            elif review["state"] != "APPROVED":
                demands = review["state"] == "CHANGES_REQUESTED"
                yield Remark(
                    f"review:{review['id']}", login_of(review), review["body"] or "", demands=demands
                )
        for each in self.api.each(f"pulls/{number}/comments", **self.page_size):
            if each.get("pull_request_review_id") not in void:
                line = each.get("line") or each.get("original_line")
                where = f"{each['path']}:{line}" if line else each["path"]
                yield Remark(f"line:{each['id']}", login_of(each), each["body"], where, each["diff_hunk"])

    def checks(self, commit: str) -> list[CiCheck]:
        try:
            found = self.api.each(f"commits/{commit}/check-runs", "check_runs", **self.page_size)
            runs = [_check(run, (run.get("app") or {}).get("slug") == "github-actions") for run in found]
        except ForgeFault as fault:
            if fault.status != 403:  # as for a fine-grained token
                raise
            runs = [
                _check(job, True)
                for run in self.api.each("actions/runs", "workflow_runs", head_sha=commit, **self.page_size)
                for job in self.api.each(f"actions/runs/{run['id']}/jobs", "jobs", **self.page_size)
            ]
        return [*self.statuses(commit, "state"), *runs]


def _check(run: Any, is_job: bool) -> CiCheck:
    state = "red" if run["conclusion"] in _RED else "green" if run["status"] == "completed" else "running"
    output = run.get("output") or {}
    text = "\n".join(filter(None, (output.get(part) for part in ("title", "summary", "text"))))
    return CiCheck(run["name"], state, text, run.get("html_url") or "", run["id"] if is_job else 0)
