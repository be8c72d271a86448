"""Notifications through Apprise, each sent by a short process of its own.

A process can be given a deadline, and keeps Apprise's many plugins out of a keeper's memory.
"""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from perpetuum.notify.messages import Message, NotifierJob, Receipt, Verb

TIMEOUT_SECONDS = 15.0
_WARNINGS = {Verb.READ_REPLIES: "Reading the replies at {} {}", Verb.HEARTBEAT: "The heartbeat to {} {}"}


def send(urls: Sequence[str], title: str, body: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Send to every URL at once, and return a warning for each one that failed."""
    jobs = [NotifierJob(url, Verb.SEND, Message(title, body)) for url in urls]
    receipts = run_notifier_jobs(jobs, environment)
    return {url: receipt.warning for url, receipt in zip(urls, receipts, strict=True) if receipt.warning}


def run_notifier_jobs(jobs: Sequence[NotifierJob], environment: Mapping[str, str]) -> list[Receipt]:
    """All at once. `environment` is added to ours, because a timer knows of no proxy."""
    from concurrent.futures import ThreadPoolExecutor  # Most ticks that come here have nothing to send.

    def run(job: NotifierJob) -> Receipt:
        receipt = _run_process(job, environment)
        if not receipt.warning:
            return receipt
        warning = _WARNINGS.get(job.verb, "The notification to {} {}")
        return replace(receipt, warning=warning.format(_name(job.url), receipt.warning))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(run, jobs))


def takes_replies(url: str) -> bool:
    """Whether it is ntfy's, in any form that Apprise knows."""
    return bool(re.match(r"ntfys?://|https?://ntfy\.sh/", url, re.IGNORECASE))


def _name(url: str) -> str:
    # The rest of a URL is usually a token, and warnings end up in logs and reports.
    scheme, found, _ = url.partition("://")
    return f"{scheme}://…" if found else "an entry of `notify`"


def _run_process(job: NotifierJob, environment: Mapping[str, str]) -> Receipt:
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            # Not in the arguments, which every user of the machine can read.
            input=msgspec.json.encode(job),
            env={**os.environ, **environment},
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        return msgspec.json.decode(result.stdout, type=Receipt)
    except subprocess.TimeoutExpired:
        return Receipt(f"got no answer within {TIMEOUT_SECONDS:g} s.", silent=True)
    except OSError as error:
        return Receipt(f"could not be started: {error.strerror}.")
    except msgspec.DecodeError:
        return Receipt("failed inside Apprise.")
