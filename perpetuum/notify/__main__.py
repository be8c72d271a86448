"""The short process: an errand on standard input, and its receipt on standard output."""

import sys
from contextlib import redirect_stdout

import apprise
import msgspec
from apprise.plugins.ntfy import NotifyNtfy

from perpetuum.errors import Failed
from perpetuum.notify.fitting import fitted
from perpetuum.notify.messages import Message, NotifierJob, Receipt, Verb
from perpetuum.notify.ntfy import UNREACHABLE, Ntfy


def carry_out(errand: NotifierJob) -> Receipt:
    services = apprise.Apprise()
    if not services.add(errand.url):
        raise Failed("Apprise does not know that URL. Correct `notify` in activation.yaml.")
    replies: list[str] = []
    for service in services:
        ntfy = Ntfy(service) if isinstance(service, NotifyNtfy) else None
        match errand.verb:
            case Verb.SEND if ntfy and errand.message.sequence:
                ntfy.publish(fitted(errand.message, service))
            case Verb.SEND:
                _send(service, fitted(errand.message, service))
            case Verb.CLEAR if ntfy:
                ntfy.clear(errand.message.sequence)
            case Verb.READ_REPLIES if ntfy:
                replies += ntfy.replies()
            case Verb.TAP if ntfy:
                ntfy.tap(errand.message.buttons[0])
    return Receipt(replies=tuple(replies))


def _send(service: apprise.NotifyBase, message: Message) -> None:
    if isinstance(service, NotifyNtfy):
        service.click = message.link or service.click
    text = apprise.NotifyFormat.TEXT
    if not apprise.Apprise(service).notify(title=message.title, body=message.body, body_format=text):
        raise Failed(UNREACHABLE)


def main() -> None:
    errand = msgspec.json.decode(sys.stdin.buffer.read(), type=NotifierJob)
    try:
        with redirect_stdout(sys.stderr):
            receipt = carry_out(errand)
    except Failed as error:
        receipt = Receipt(f"failed: {error}")
    sys.stdout.buffer.write(msgspec.json.encode(receipt))


if __name__ == "__main__":
    main()
