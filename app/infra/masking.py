"""Secrets in requests, which answers and hashes leave out."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainSerializer, SerializationInfo

from app.risk.core import Text

# Pass this as the `context` of a dump that is stored for later use. Any other dump is masked.
WITH_SECRETS = {"secrets": True}
MASK = "********"


def masked(url: str) -> str:
    """Only the host is shown, which the operator has allowed; the rest is often a credential."""
    scheme, host, *rest = urlsplit(url)
    return url if "".join(rest) in ("", "/") else f"{scheme}://{host}/{MASK}"


def _dumped(url: str, info: SerializationInfo) -> str:
    return url if info.context == WITH_SECRETS else masked(url)


def _unmasked(url: str) -> str:
    if url.endswith(MASK):
        raise ValueError("it is masked, as in an answer; give the real URL")
    urlsplit(url)
    return url


SecretUrl = Annotated[Text, AfterValidator(_unmasked), PlainSerializer(_dumped)]
