"""Notifications through Apprise, each sent by a short process of its own.

A process can be given a deadline, and keeps Apprise's many plugins out of a keeper's memory.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

TIMEOUT_SECONDS = 15.0


def send(urls: Sequence[str], title: str, body: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Send to every URL at once, and return a warning for each one that failed.

    `environment` is added to ours, because a timer knows of no proxy.
    """
    attempt = partial(_attempt, title=title, body=body, environment=environment)
    with ThreadPoolExecutor() as pool:
        causes = dict(zip(urls, pool.map(attempt, urls), strict=True))
    return {url: f"The notification to {_name(url)} {cause}" for url, cause in causes.items() if cause}


def _name(url: str) -> str:
    # The rest of a URL is usually a token, and warnings end up in logs and reports.
    scheme, found, _ = url.partition("://")
    return f"{scheme}://…" if found else "an entry of `notify`"


def _attempt(url: str, *, title: str, body: str, environment: Mapping[str, str]) -> str:
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            # Not in the arguments, which every user of the machine can read.
            input=json.dumps([url, title, body]),
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"got no answer within {TIMEOUT_SECONDS:g} s."
    except OSError as error:
        return f"could not be started: {error.strerror}."
    return (result.stdout.strip() or "failed inside Apprise.") if result.returncode else ""


def _deliver(url: str, title: str, body: str) -> str:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        return "failed: Apprise does not know that URL. Correct `notify` in activation.yaml."
    if not services.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT):
        return "failed: the service refused it or cannot be reached. Check `notify` in activation.yaml."
    return ""


if __name__ == "__main__":
    print(failure := _deliver(*json.load(sys.stdin)))
    sys.exit(bool(failure))
