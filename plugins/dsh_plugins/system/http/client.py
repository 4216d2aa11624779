"""How the client is set up. Loaded at the first request."""

import ssl

import httpx
import truststore


def make_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(
        verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        timeout=httpx.Timeout(300, connect=20),
        headers={"user-agent": "dsh-acp"},
    )
