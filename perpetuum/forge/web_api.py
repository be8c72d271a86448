"""Requests to a forge: the token, pages, ETags, rate limits, and faults in words."""

import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

import requests

from perpetuum.errors import Failed
from perpetuum.forge.address import ForgeAddress
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped

_TIMEOUT = (10, 30)
_MOST_PAGES = 400
_LONGEST_QUIET = 3600
_TAIL_BYTES = 64 * 1024


class ForgeFault(Failed):
    """This request failed. Another may work."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def expecting(*statuses: int) -> Iterator[None]:
    """Leave the block in silence if the forge answers with one of these."""
    try:
        yield
    except ForgeFault as fault:
        if fault.status not in statuses:
            raise


class ForgeDown(Failed):
    """No request will work for now."""

    def __init__(self, message: str, until: datetime | None = None) -> None:
        super().__init__(message)
        self.until = until


@dataclass(frozen=True)
class KeptPage:
    etag: str
    body: Any
    following: str


class WebApi:
    def __init__(
        self, address: ForgeAddress, kept: dict[str, KeptPage], mask: Callable[[str], str] = str
    ) -> None:
        self._mask = mask  # for the project's secrets
        self.address, self._kept, self._session = address, kept, requests.Session()
        self.used: dict[str, KeptPage] = {}  # worth keeping for the next sync
        self.began: datetime | None = None  # by the forge's clock, at its first answer
        self._session.headers.update({"User-Agent": "perpetuum", "X-GitHub-Api-Version": "2022-11-28"})
        self._session.auth = self._sign  # Or ~/.netrc would replace the header.

    def close(self) -> None:
        self._session.close()

    def get(self, path: str, **query: object) -> Any:
        return self._page(self._url(path, query)).body

    def each(self, path: str, within: str = "", **query: object) -> Iterator[Any]:
        """The items of every page. `within` is the key of the list, where a page is an object."""
        url = first = self._url(path, query)
        for _ in range(_MOST_PAGES):
            page = self.used.get(url) or self._kept.get(url)
            # An ETag does not cover `Link`, so a full last page may have gained a next one unseen.
            full = page and not page.following and len(_items(page, within)) == query.get("per_page")
            page = self._page(url, anew=bool(full))
            yield from _items(page, within)
            if not page.following:
                return
            # Only the query is taken over, so that the token goes to no other address.
            url = f"{first.partition('?')[0]}?{urlsplit(page.following).query}"
        raise ForgeFault(f"{first} has over {_MOST_PAGES} pages.")

    def write(self, method: str, path: str, /, **body: object) -> Any:
        """`requests` would follow most redirects with a GET, and so only seem to have written."""
        body = {key: self._masked(each) if isinstance(each, str) else each for key, each in body.items()}
        url = self._url(path, {})
        answer = self._send(method, url, json=body, allow_redirects=False)
        moved = urljoin(url, answer.headers.get("Location", ""))
        if answer.status_code in (307, 308) and urlsplit(moved)[:2] == urlsplit(url)[:2]:
            answer = self._send(method, moved, json=body, allow_redirects=False)
        if answer.is_redirect:
            raise ForgeFault(has_moved(self.address, self.get("")["html_url"]))
        return self._json(answer)

    def tail(self, path: str) -> str:
        """The end of a text of any size."""
        end = b""
        with self._send("GET", self._url(path, {}), stream=True) as answer:
            with suppress(requests.RequestException):
                for chunk in answer.iter_content(_TAIL_BYTES):
                    end = (end + chunk)[-_TAIL_BYTES:]
            return self._masked(end.decode(errors="replace"))

    def _masked(self, text: str) -> str:
        """An agent may have quoted the token, and CI may print it."""
        return self._mask(text).replace(self.address.token, "…")

    def _route(self, url: str) -> dict[str, Any]:
        given = {name.lower(): value for name, value in self.address.routing.items()}
        proxy = given.get(f"{urlsplit(url).scheme}_proxy") or given.get("all_proxy")
        direct = not proxy or requests.utils.should_bypass_proxies(url, given.get("no_proxy"))
        return {
            "proxies": {} if direct else {urlsplit(url).scheme: proxy},
            "verify": given.get("ssl_cert_file") or given.get("ssl_cert_dir") or _system_store(),
        }

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.address.token}"
        return request

    def _url(self, path: str, query: dict[str, object]) -> str:
        url = path if "://" in path else f"{self.address.api}/repos/{self.address.repo}/{path}".rstrip("/")
        return f"{url}?{urlencode(query)}" if query else url

    def _page(self, url: str, *, anew: bool = False) -> KeptPage:
        page = None if anew else self.used.get(url) or self._kept.get(url)
        answer = self._send("GET", url, headers={"If-None-Match": page.etag} if page else {})
        if not page or answer.status_code != 304:
            following = answer.links.get("next", {}).get("url", "")
            page = KeptPage(answer.headers.get("ETag", ""), self._json(answer), following)
        if page.etag:
            self.used[url] = page
        return page

    def _json(self, answer: requests.Response) -> Any:
        try:
            return answer.json()
        except ValueError:
            raise ForgeFault(f"{self.address.url} does not answer as {self.address.kind} does.") from None

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        server = self.address.url
        try:
            answer = self._session.request(method, url, timeout=_TIMEOUT, **self._route(url), **options)
        except OSError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ForgeDown(
                    f"The certificate of {server} is not trusted, or not valid. If it is from your own "
                    "authority, name that one's file as SSL_CERT_FILE in the home's `env` file."
                ) from None
            raise ForgeDown(f"{server} cannot be reached ({type(error).__name__}).") from None
        with suppress(ValueError):
            self.began = self.began or parsedate_to_datetime(answer.headers.get("Date", "")).astimezone(UTC)
        if (status := answer.status_code) < 400:
            return answer
        if until := _quiet_until(answer):
            raise ForgeDown(f"{server} limits our requests until {until:%H:%M} UTC.", until)
        if status == 401:
            raise ForgeDown(f"{server} refuses the token {self.address.variable}.")
        said = clipped(one_line(self._masked(answer.text)), 200)
        raise ForgeFault(f"{method} {url.partition('?')[0]} was answered with {status}: {said}", status)


def has_moved(address: ForgeAddress, page: str) -> str:
    return f"{address.page} has moved to {page}. Name that in the `origin` remote, or in `forge` of team.md."


def _items(page: KeptPage, within: str) -> list[Any]:
    return (page.body[within] if within else page.body) or []


def _system_store() -> str | bool:
    """Return the certificates that the system trusts, as git does. True leaves it to `requests`."""
    paths = ssl.get_default_verify_paths()
    folder = paths.capath if paths.capath and any(Path(paths.capath).glob("*.0")) else None
    return "REQUESTS_CA_BUNDLE" in os.environ or paths.cafile or folder or True


def _quiet_until(answer: requests.Response) -> datetime | None:
    headers = answer.headers
    spent, after = headers.get("x-ratelimit-remaining") == "0", headers.get("retry-after", "")
    limited = answer.status_code == 403 and (spent or after or "rate limit" in answer.text.lower())
    if answer.status_code != 429 and not limited:
        return None
    reset = headers.get("x-ratelimit-reset", "")
    seconds = int(after) if after.isdigit() else int(reset) - time.time() if spent and reset.isdigit() else 60
    return datetime.now(UTC) + timedelta(seconds=min(seconds, _LONGEST_QUIET))
