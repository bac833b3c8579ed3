"""A provider's address as people paste it, and the way to it."""

import ipaddress
import urllib.request

import httpx

from cannonade.errors import InputError
from cannonade.formats.provider import PROVIDER_TYPES, ProviderSpec


def address_of(spec: ProviderSpec) -> httpx.URL:
    text = spec.url.strip() or PROVIDER_TYPES.get(spec.type, PROVIDER_TYPES["custom"]).url
    url = _web_address(text)
    if url is None:
        raise InputError(f"The address of {spec.name} is not valid. Write it like http://localhost:8080.")
    if url.userinfo:
        raise InputError(f"The address of {spec.name} holds a user name or password. Give the provider a key instead.")
    return url


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    if _is_this_machine(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies:
        return None
    proxy = _web_address(proxies[scheme])
    if proxy is None:
        raise InputError(f"{scheme.upper()}_PROXY is not an http or https address. Change it, or set NO_PROXY.")
    return httpx.Proxy(proxy)


def _web_address(text: str) -> httpx.URL | None:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
        valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except httpx.InvalidURL, UnicodeError:
        return None
    return url if valid else None


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host.rstrip('.')}".endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
