"""What counts as loopback, which is the only place where the board listens."""

from ipaddress import ip_address

from perpetuum.errors import Refused

# A pattern for the names of the variables that a request needs behind a proxy.
PROXY_VARIABLES = r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)"


def loopback_address(host: str) -> str | None:
    """The address that a host stands for, however it is spelled. None unless that is a loopback one."""
    try:
        address = ip_address("127.0.0.1" if host.lower() == "localhost" else host.strip("[]"))
    except ValueError:
        return None
    return str(address) if address.is_loopback else None


def is_loopback(host: str) -> bool:
    return loopback_address(host) is not None


def require_loopback(host: str) -> str:
    """The address to listen on."""
    if address := loopback_address(host):
        return address
    raise Refused(
        f"The board listens on loopback only, not on {host}, because writing to it runs code as you. "
        "Set service.host to 127.0.0.1 in activation.yaml, and reach it through `ssh -L`."
    )
