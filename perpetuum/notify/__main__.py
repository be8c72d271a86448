"""The short process: a job on standard input, and its receipt on standard output."""

import re
import sys
import time
from contextlib import redirect_stdout, suppress

import apprise
import msgspec
import requests
from apprise.exception import AppriseException
from apprise.plugins.ntfy import NotifyNtfy

from perpetuum.errors import Failed
from perpetuum.notify import TIMEOUT_SECONDS
from perpetuum.notify.fitting import fitted
from perpetuum.notify.messages import Message, NotifierJob, Receipt, Verb
from perpetuum.notify.ntfy import UNREACHABLE, Ntfy

_ONE_NTFY_URL = re.compile(r"ntfys?://(?!.*://)[^\s#]+")


def run_job(job: NotifierJob) -> Receipt:
    if job.verb is Verb.HEARTBEAT:
        _call(job.url)
        return Receipt()
    replies: list[str] = []
    for service in _services(job.url):
        ntfy = Ntfy(service) if isinstance(service, NotifyNtfy) else None
        match job.verb:
            case Verb.SEND if ntfy and job.message.sequence:
                ntfy.publish(fitted(job.message, service))
            case Verb.SEND:
                _send(service, fitted(job.message, service))
            case Verb.CLEAR if ntfy:
                ntfy.clear(job.message.sequence)
            case Verb.READ_REPLIES if ntfy:
                replies += ntfy.replies()
            case Verb.TAP if ntfy:
                ntfy.tap(job.message.buttons[0])
    return Receipt(replies=tuple(replies))


def _services(url: str) -> list[apprise.NotifyBase]:
    # To look a URL up, Apprise loads all its plugins. That would double the cost of each poll for replies.
    if _ONE_NTFY_URL.fullmatch(url) and (settings := NotifyNtfy.parse_url(url)):  # type: ignore[no-untyped-call]
        with suppress(AppriseException):
            return [NotifyNtfy(**settings)]  # type: ignore[no-untyped-call]
    services = apprise.Apprise()
    if not services.add(url):
        raise Failed("Apprise does not know that URL. Correct `notify` in activation.yaml.")
    return list(services)


def _call(url: str) -> None:
    for pause in (0, 1, 3):  # A laptop that has just woken may have no network yet.
        time.sleep(pause)
        with suppress(requests.RequestException, ValueError):  # Their messages hold the URL.
            # The caller's deadline comes first. This one ends a process whose caller has died.
            response = requests.get(url, timeout=2 * TIMEOUT_SECONDS, stream=True)
            if not response.ok:
                raise Failed(f"its server answered with status {response.status_code}.")
            return
    raise Failed("its server cannot be reached.")


def _send(service: apprise.NotifyBase, message: Message) -> None:
    if isinstance(service, NotifyNtfy):
        service.click = message.link or service.click
    text = apprise.NotifyFormat.TEXT
    if not apprise.Apprise(service).notify(title=message.title, body=message.body, body_format=text):
        raise Failed(UNREACHABLE)


def main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=NotifierJob)
    try:
        with redirect_stdout(sys.stderr):
            receipt = run_job(job)
    except Failed as error:
        receipt = Receipt(f"failed: {error}")
    sys.stdout.buffer.write(msgspec.json.encode(receipt))


if __name__ == "__main__":
    main()
