"""What Apprise cannot ask of an ntfy server: buttons, the replies that they post, and clearing a message."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec
import requests
from apprise.plugins.ntfy import NotifyNtfy, NtfyAuth, NtfyMode

from perpetuum.errors import Failed
from perpetuum.notify.messages import Button, Message

UNREACHABLE = "the service refused it or cannot be reached. Check `notify` in activation.yaml."
_SUFFIX = "-replies"
_TOPIC_CHARACTERS = 64
_MOST_REPLIES = 5000
_REPLY = re.compile(r"[\w -]{1,100}", re.ASCII)
_PRIORITIES = {"min": 1, "low": 2, "high": 4, "max": 5}
_REFUSALS = {
    401: "ntfy does not accept the login in that URL.",
    403: f"ntfy denies that URL's user access. It needs to write to TOPIC, and to read TOPIC{_SUFFIX}.",
    429: "ntfy has had too many requests. It is tried again.",
}
_TAP_REFUSED = (
    f"ntfy would refuse a tap. On its server, run `ntfy access everyone TOPIC{_SUFFIX} write-only`."
)


@dataclass(frozen=True)
class _Event:
    event: str
    message: str = ""


class Ntfy:
    """The server, topics and login of one URL, as Apprise reads it."""

    def __init__(self, service: NotifyNtfy) -> None:
        if not service.topics:
            raise Failed("that URL names no topic. Correct `notify` in activation.yaml.")
        self._service = service
        scheme, port = "https" if service.secure else "http", f":{service.port}" if service.port else ""
        own = f"{scheme}://{service.host}{port}"
        self._server = service.cloud_notify_url if service.mode == NtfyMode.CLOUD else own
        # As secret as the topic, since each button shows it to the topic's readers anyway.
        self._replies = min(service.topics)[: _TOPIC_CHARACTERS - len(_SUFFIX)] + _SUFFIX

    def publish(self, message: Message) -> None:
        # A button carries no login, which every reader of the topic would see.
        tap = {"action": "http", "url": f"{self._server}/{self._replies}", "clear": True}
        fields = {
            "title": message.title,
            "message": message.body,
            "sequence_id": message.sequence,
            "click": message.link or self._service.click,
            "priority": _PRIORITIES.get(str(self._service.priority)),
            "actions": [tap | {"label": button.label, "body": button.reply} for button in message.buttons],
        }
        for topic in self._service.topics:
            self._call("POST", "", msgspec.json.encode(fields | {"topic": topic}))

    def clear(self, sequence: str) -> None:
        for topic in self._service.topics:
            # An older server knows no such path, and then there is nothing to retry.
            self._call("PUT", f"{topic}/{sequence}/clear", harmless=404)

    def replies(self) -> list[str]:
        """All that the server still holds, oldest first. Anyone who knows the topic may have written them."""
        found: deque[str] = deque(maxlen=_MOST_REPLIES)
        with _hiding_the_url():
            for line in self._call("GET", f"{self._replies}/json?poll=1&since=all").iter_lines():
                with suppress(msgspec.DecodeError):
                    event = msgspec.json.decode(line, type=_Event)
                    if event.event == "message" and _REPLY.fullmatch(event.message):
                        found.append(event.message)
        return list(found)

    def tap(self, button: Button) -> None:
        with _hiding_the_url():
            url, verify = f"{self._server}/{self._replies}", self._service.verify_certificate
            response = requests.post(url, button.reply, verify=verify, timeout=self._service.request_timeout)
        _require_ok(response, _REFUSALS | dict.fromkeys((401, 403), _TAP_REFUSED))

    def _call(self, method: str, path: str, data: bytes = b"", *, harmless: int = 0) -> requests.Response:
        service = self._service
        by_token = service.auth == NtfyAuth.TOKEN
        with _hiding_the_url():
            response = requests.request(
                method,
                f"{self._server}/{path}",
                data=data,
                headers={"Authorization": f"Bearer {service.token}"} if by_token else {},
                auth=None if by_token else service.request_auth,
                verify=service.verify_certificate,
                timeout=service.request_timeout,
                stream=True,
            )
        if response.status_code != harmless:
            _require_ok(response, _REFUSALS)
        return response


@contextmanager
def _hiding_the_url() -> Iterator[None]:
    """The library's own messages hold the URL, and so the topic."""
    try:
        yield
    except requests.RequestException:
        raise Failed(UNREACHABLE) from None


def _require_ok(response: requests.Response, refusals: Mapping[int, str]) -> None:
    if not response.ok:
        raise Failed(refusals.get(response.status_code, f"ntfy answered with status {response.status_code}."))
