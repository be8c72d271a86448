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
    status_check,
)
from perpetuum.forge.web_api import ForgeFault, expecting

_STATES = {
    **dict.fromkeys(("success", "neutral", "skipped"), "green"),
    **dict.fromkeys(("failure", "timed_out", "startup_failure"), "red"),
}
_EDITED = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }"""


class GitHub(ForgeServer):
    page_size = {"per_page": 100}  # noqa: RUF012

    def may_write(self, login: str) -> bool:
        permission = None
        with expecting(404):
            permission = self.api.get(f"collaborators/{quote(login)}/permission")["permission"]
        # A bot has no permission of its own, and `Copilot` is not even a user.
        named_bot = login.lower() in self.only and (not permission or login.endswith("[bot]"))
        return named_bot or permission in ("admin", "write")

    def labelling(self, number: int, label: str) -> Labelling | None:
        found = None
        for event in self.api.each(f"issues/{number}/events", **self.page_size):
            if event["event"] == "labeled" and event["label"]["name"].lower() == label.lower():
                found = Labelling(login_of(event, "actor"), datetime.fromisoformat(event["created_at"]))
            elif event["event"] == "renamed" and found and found.title is None:
                found = replace(found, title=event["rename"]["from"])
        return found

    def edited_at(self, number: int) -> datetime | None:
        """Only GraphQL tells."""
        address = self.api.address
        owner, name = address.repo.split("/")
        url = f"{address.api.removesuffix('/v3')}/graphql"
        with suppress(ForgeFault, KeyError, TypeError):
            variables = {"owner": owner, "name": name, "number": number}
            answer = self.api.write("POST", url, query=_EDITED, variables=variables)
            edited = answer["data"]["repository"]["issue"]["lastEditedAt"]
            return datetime.fromisoformat(edited) if edited else NEVER
        return None

    def find_pull(self, branch: str, base: str) -> PullRequest | None:
        head = f"{self.api.address.repo.partition('/')[0]}:{branch}"
        return next(map(pull_from, self.api.each("pulls", head=head, state="all")), None)

    def reviews(self, number: int) -> Iterator[Remark]:
        reviews = list(self.api.each(f"pulls/{number}/reviews", **self.page_size))
        lines = list(self.api.each(f"pulls/{number}/comments", **self.page_size))
        with_lines, void = {each.get("pull_request_review_id") for each in lines}, set()
        approved = {login_of(each): at for at, each in enumerate(reviews) if each["state"] == "APPROVED"}
        for at, review in enumerate(reviews):
            id, author, state = review["id"], login_of(review), review["state"]
            demands, has_lines = state == "CHANGES_REQUESTED", id in with_lines and state != "APPROVED"
            if state in ("PENDING", "DISMISSED") or (demands and approved.get(author, 0) > at):
                void.add(id)
            else:
                text = review["body"] or ""
                yield Remark(f"review:{id}", author, text, demands=demands, has_lines=has_lines)
        for each in lines:
            if each.get("pull_request_review_id") not in void:
                line = each.get("line") or each.get("original_line")
                where = f"{each['path']}:{line}" if line else each["path"]
                yield Remark(f"line:{each['id']}", login_of(each), each["body"], where, each["diff_hunk"])

    def checks(self, commit: str) -> list[CiCheck]:
        """Return the newest run of each check. A new run of a workflow leaves the old one's listed."""
        listed = self._if_allowed(f"commits/{commit}/check-runs", "check_runs")
        runs = self._if_allowed("actions/runs", "workflow_runs", head_sha=commit)
        if listed is None and runs is None:
            raise ForgeFault(
                f"The token {self.api.address.variable} may not read Actions, so CI is unknown.", 403
            )
        runs = sorted(runs or (), key=lambda run: run["id"])
        suites = {run.get("check_suite_id", 0) for run in runs}
        listed = sorted(listed or (), key=lambda check: check["id"])
        found: dict[int, CiCheck] = {}
        jobless = []
        for run in {(run["workflow_id"], run["event"]): run for run in runs}.values():
            jobs = [check for check in listed if _suite(check) == run.get("check_suite_id", 0)]
            jobs = jobs or list(self.api.each(f"actions/runs/{run['id']}/jobs", "jobs", **self.page_size))
            found |= {job["id"]: self._job(job) for job in {job["name"]: job for job in jobs}.values()}
            if not jobs:
                jobless.append(replace(_check(run, False), jobless=True))
        others = {(_app(check), check["name"]): check for check in listed if _suite(check) not in suites}
        found |= {check["id"]: _check(check, app == "github-actions") for (app, _), check in others.items()}
        statuses = self.api.each(f"commits/{commit}/status", "statuses", **self.page_size)
        return [*(status_check(each, each["state"]) for each in statuses), *found.values(), *jobless]

    def _job(self, job: Any) -> CiCheck:
        """Return a job of Actions as a check. One that had no runner, or lost it, ends in `failure` too."""
        check = _check(job, True)
        if check.state != "red":
            return check
        if job.get("steps") == []:
            return replace(check, state="stopped")
        if not (job.get("output") or {}).get("annotations_count"):
            return check
        # Only an annotation gives the reason. Those of Actions itself have this path.
        notes = self._if_allowed(f"check-runs/{job['id']}/annotations", "") or ()
        said = [n["message"] for n in notes if (n["path"], n["annotation_level"]) == (".github", "failure")]
        return replace(check, text="\n".join(filter(None, (*said, check.text))))

    def _if_allowed(self, path: str, within: str, **query: object) -> list[Any] | None:
        """Return None if the token may not read it, as a fine-grained one may not read check runs."""
        with expecting(403, 404):  # 404: Enterprise, with Actions off
            return list(self.api.each(path, within, **query, **self.page_size))
        return None


def _suite(check: Any) -> int | None:
    return (check.get("check_suite") or {}).get("id")


def _app(check: Any) -> str | None:
    return (check.get("app") or {}).get("slug")


def _check(run: Any, is_job: bool) -> CiCheck:
    ended = run["conclusion"] or run["status"] in ("completed", "action_required")
    state = _STATES.get(run["conclusion"], "stopped") if ended else "running"
    output = run.get("output") or {}
    text = "\n".join(filter(None, (output.get(part) for part in ("title", "summary", "text"))))
    name, url = run.get("name") or run["path"], run.get("html_url") or ""
    return CiCheck(name, state, text, url, run["id"] if is_job else 0)
