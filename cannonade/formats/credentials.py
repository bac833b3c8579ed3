"""Heuristics that recognize an API key in a field that is saved and displayed."""

import re
from urllib.parse import unquote, unquote_plus, urlsplit

HIDDEN_KEY = "[key hidden]"

_VENDOR_PREFIX = re.compile(
    r"(?:gsk|sk|csk|pk|rk|hf|r8|fw|vck|tgp|gh[opsu]|github_pat|glpat|xai|pplx|nvapi|jina|pcsk|lsv2|esecret)[_-]"
    r"|AIza|ABSK|eyJ|A[KS]IA(?=[A-Z0-9]{16})"
)
_CAMEL_CASE_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VARIABLE_WORD = re.compile(r"key|token|secret|passw|credential|auth|api", re.IGNORECASE)
_CREDENTIAL_PARAMETER = re.compile(
    r"(?:api|access|secret|subscription|auth|app|client|private|session|id)?(?:key|token|secret)"
    r"|auth|authorization|bearer|jwt|pass|passwd|password|pwd|credentials?|sig|signature"
)
_IDENTIFIER_PARAMETERS = {"id", "project", "deployment", "model", "version", "tenant", "account", "org", "workspace"}


def is_variable_name(text: str) -> bool:
    """False for anything that looks like a key, including the many key formats that are valid identifiers."""
    if not (text.isascii() and text.isidentifier()) or any(map(_is_random, text.split("_"))):
        return False
    if prefix := _VENDOR_PREFIX.match(text):  # `hf_token` is a name, and `hf_abc123` is a key.
        return bool(re.fullmatch(r"(?:[a-z]+_)*(?:api)?(?:key|token)(?:_?\d{1,2}|_[a-z]+)*", text[prefix.end() :]))
    has_key_word = not {"key", "token", "apikey"}.isdisjoint(_split_words(text)[1:])
    return text.isupper() or has_key_word or _count_digits(text) < 3


def contains_key(text: str) -> bool:
    """Whether a name or an address has a part in a vendor's key format. `sk-server` and `hf_proxy` do not."""
    return any(map(_has_vendor_format, re.findall(r"[\w-]+", text, re.ASCII)))


def find_url_secrets(url: str) -> list[str]:
    """Return the keys in the host, path, query and fragment of `url`, as they are written there."""
    parts = urlsplit(url)
    secrets = [each for each in re.findall(r"[\w-]+", url, re.ASCII) if _has_vendor_format(each)]
    secrets += [each for each in re.split(r"[/?&=#]", url) if "%" in each and contains_key(unquote(each))]
    if len(parts.netloc) >= 20 and parts.netloc.isalnum() and _is_random(parts.netloc):  # A key given as the address.
        secrets.append(parts.netloc)
    # A bare path segment is no parameter: gateways put account IDs there, which look random too.
    parameters = [each for each in re.split(r"[/&;]", parts.path) if "=" in each]
    for parameter in parameters + re.split(r"[?&;]", f"{parts.query}&{parts.fragment}"):
        name, separator, value = parameter.partition("=")
        name, value = (name, value) if separator else ("", name)
        if value and _is_credential(unquote_plus(name), unquote_plus(value)):
            secrets.append(value)
    return secrets


def redact_url(url: str) -> str:
    """Return `url` without its user information, query, fragment or any key in its path."""
    parts = urlsplit(url)
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
    for secret in sorted(find_url_secrets(url), key=len, reverse=True):
        url = url.replace(secret, "HIDDEN")  # Not HIDDEN_KEY: brackets are invalid in a host name.
    return url


def _is_credential(name: str, value: str) -> bool:
    words = _split_words(name)
    if any(map(_CREDENTIAL_PARAMETER.fullmatch, words[-1:])) or words == ["code"]:  # Azure Functions' key.
        return True
    if _IDENTIFIER_PARAMETERS.intersection(words):
        return False
    return bool(_VENDOR_PREFIX.match(value)) or any(map(_is_random, re.findall(r"[A-Za-z0-9]+", value)))


def _has_vendor_format(text: str) -> bool:
    prefix = _VENDOR_PREFIX.match(text)
    if not prefix:
        return False
    suffix = text[prefix.end() :]
    is_long_mixed_case = len(suffix) >= 30 and suffix not in (suffix.lower(), suffix.upper())
    # These prefixes start no ordinary name, unlike those of `sk-gpu001` and `hf_llama405b`.
    is_distinctive = prefix[0].endswith("k_") and _count_digits(suffix) >= 3
    return is_long_mixed_case or is_distinctive or any(map(_is_random, re.split(r"[_-]", suffix)))


def _is_random(segment: str) -> bool:
    """Whether a run of letters and digits looks generated."""
    if len(segment) >= 20:
        words = _split_words(segment)
        return not (segment.isalpha() and _VARIABLE_WORD.search(segment) and len(segment) >= 3 * len(words))
    return len(segment) >= 12 and len(re.findall(r"\d+", segment)) >= 3


def _count_digits(text: str) -> int:
    return sum(map(str.isdigit, text))


def _split_words(name: str) -> list[str]:
    return [word.lower() for word in _CAMEL_CASE_WORD.findall(name)]
