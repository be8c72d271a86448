"""The address of a site, as a browser names it in `Origin`."""

import re

from perpetuum.errors import Refused

_SITE = re.compile(r"(https?)://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/*")
_USUAL_PORTS = {"http": 80, "https": 443}


def parse_origin(text: str) -> str:
    """`SCHEME://HOST`, in lower case, and with the port unless it is the usual one."""
    if not (site := _SITE.fullmatch(text.lower())) or not 0 < int(site[3] or 1) < 65536:
        raise Refused(
            "it must be a site's address with no path or login, such as https://box.example.ts.net."
        )
    scheme, host, port = site.groups()
    return f"{scheme}://{host}" + (f":{int(port)}" if port and int(port) != _USUAL_PORTS[scheme] else "")
