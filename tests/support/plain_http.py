"""Single requests to servers on loopback that do not use TLS."""

import ssl

import httpx

# It trusts nobody. By default httpx would read every public authority's certificate, for 30 ms in each request.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def request(method, url, timeout=120, **options):
    """Send a request on a connection of its own, past any proxy. Options go to httpx."""
    return httpx.request(method, url, timeout=timeout, trust_env=False, verify=_NO_AUTHORITIES, **options)
