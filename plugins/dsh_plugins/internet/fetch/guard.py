"""Keeps a fetch off this machine and private networks.

A name is looked up once, and the request goes to the very addresses that were checked.
"""

import socket
from collections.abc import Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.request import getproxies

import anyio
import httpx

from dsh_acp.seams.tools import ToolError

_NAT64 = ip_network("64:ff9b::/96")
_HEADERS = {
    "user-agent": "dsh-acp",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "accept-encoding": "gzip",
    # Connections are pooled by address, so another name could use one without its own certificate.
    "connection": "close",
}
_TIMEOUT = {"timeout": httpx.Timeout(None, connect=8).as_dict()}


async def requests_for(url: httpx.URL, private_hosts: Sequence[str]) -> list[httpx.Request]:
    """Requests to try in turn."""
    host = url.raw_host.decode()
    by_name = [httpx.Request("GET", url, headers=_HEADERS, extensions=_TIMEOUT)]
    if any(fnmatchcase(host.rstrip("."), pattern.lower()) for pattern in private_hosts):
        return by_name
    # A proxy looks the name up itself, and may be the only one that can.
    proxied = bool({url.scheme, "all"} & getproxies().keys())
    try:
        found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        if proxied:
            return by_name
        raise ToolError(f"Cannot find the host {host}: {error.strerror}.") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not all(_is_public(ip_address(address)) for address in addresses):
        raise ToolError(
            f"Refused: {host} is on this machine or a private network. The user can allow it with "
            "`private_hosts` under [plugins.web-fetch] in the config."
        )
    return by_name if proxied else [pinned(url, address) for address in addresses]


def pinned(url: httpx.URL, address: str) -> httpx.Request:
    """A request for `url` that goes to `address`. The certificate must still be the name's."""
    return httpx.Request(
        "GET",
        url.copy_with(host=address),
        headers={"host": url.netloc.decode(), **_HEADERS},
        extensions={"sni_hostname": url.raw_host.decode(), **_TIMEOUT},
    )


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast and not address.is_reserved
