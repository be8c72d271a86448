"""`usage`."""

from contextlib import suppress
from datetime import UTC, date, datetime

from perpetuum.cli.output import print_json, print_table, warn
from perpetuum.cli.parsing.options import arg, json_flag
from perpetuum.cli.speech import LANGUAGE, say, spoken
from perpetuum.errors import Refused
from perpetuum.formats.durations import parse_duration
from perpetuum.formats.markdown import one_line
from perpetuum.formats.values import parse_choice, parse_moment
from perpetuum.harness.allowance import read_allowance
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.counts import NO_MODEL
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.health.spending import Amount, Grouping, UsageRow, usage_rows

_KINDS = ("input", "cache_read", "cache_write", "output")
_NOT_BILLED = "Costs are at API list prices. A subscriber is not billed this."


@arg("project", metavar="PROJECT", nargs="?", help="only this project")
@arg("--since", metavar="WHEN", help="a date, `today`, or a length such as 7d; whole budget days count")
@arg("--by", metavar="|".join(Grouping), help="what a row stands for (default: project, or story for one)")
@json_flag
def usage(
    project: str | None, *, since: str | None = None, by: str | None = None, json: bool = False
) -> None:
    """Show the tokens that runs have used, and their cost at API list prices.

    Example:
      perpetuum usage --since 7d
      perpetuum usage shop --by role --json
    """
    home = Home.current()
    grouping = parse_choice(by, Grouping) if by else Grouping.STORY if project else Grouping.PROJECT
    removed = [Project(home, id) for id in home.project_ids(removed=True)]
    projects = [home.project(project)] if project else [*home.projects(), *removed]
    warn(*read_allowance(home.settings_path).warnings)
    rows = usage_rows(projects, grouping, _since(since) if since is not None else None)
    total = sum((row.amount for row in rows), Amount())
    if json:
        shown = [_keys(row, grouping) | _figures(row.amount) for row in rows]
        print_json({"rows": shown, "total": _figures(total), "note": _NOT_BILLED})
    elif not rows:
        say("Nothing has been spent in that time." if since else "Nothing has been spent yet.")
    else:
        lines = [[_label(row, grouping, named=len(projects) > 1), *_cells(row.amount)] for row in rows]
        lines.append([spoken("total"), *_cells(total)])
        print_table(
            [grouping.upper(), "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "TOKENS", "COST"], lines
        )
        say(f"\nTOKENS is what budgets count: all but cache reads.\n{_NOT_BILLED}")
        if models := [one_line(model) for model in total.cost.unpriced if model != NO_MODEL]:
            say(f"No price is known for {', '.join(models)}. Add it under `prices` in {home.settings_path}.")
        if NO_MODEL in total.cost.unpriced:
            say("Some tokens were not recorded by kind and model, so their cost is unknown.")


def _since(text: str) -> date | datetime:
    now, text = datetime.now(UTC), {"today": "0", "yesterday": "1d"}.get(text.lower(), text).strip()
    with suppress(Refused, OverflowError):
        return max(now - parse_duration(text), datetime.fromtimestamp(0, UTC))
    with suppress(Refused):
        return parse_moment(text) if ":" in text else parse_moment(text).date()
    raise Refused(f"--since {text!r} is neither a date nor a length. Write it as in 2027-01-04, today or 7d.")


def _keys(row: UsageRow, by: Grouping) -> dict[str, object]:
    story = {"story": row.story} if by is Grouping.TASK else {}
    return {by.value: row.key, **story, **({"project": row.project} if row.project else {})}


def _figures(amount: Amount) -> dict[str, object]:
    return {
        **{kind: getattr(amount.counts, kind) for kind in _KINDS},
        "tokens": amount.tokens,
        "cost_usd": amount.cost.total,
        "known_cost_usd": round(amount.cost.known, 8),
        "unpriced": amount.cost.unpriced,
    }


def _label(row: UsageRow, by: Grouping, *, named: bool) -> str:
    label = row.key or spoken("(no Story)" if by is Grouping.STORY else "unknown")
    if by is Grouping.TASK:
        label = f"{row.story} {row.key or spoken('(no task)')}" if row.story else spoken("(no Story)")
    return f"{row.project} {one_line(label)}" if row.project and named else one_line(label)


def _cells(amount: Amount) -> list[str]:
    counts = [*(getattr(amount.counts, kind) for kind in _KINDS), amount.tokens]
    return [*map(describe_tokens, counts), amount.cost.in_words(LANGUAGE.get())]
