"""Who may read and who may write."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache

from features.errors import BadInput
from service.problems import Refusal

SHORTEST_KEY = 16  # wrong guesses are not slowed down, so length is the only defence
_OPEN_PATHS = frozenset({"/", "/health/live", "/health/ready"})
_PAGE_FILES = "/page/"
_POSTS_THAT_READ = frozenset({"/v1/predict", "/v1/predict/batch", "/v1/predict/file", "/v1/skew"})
_PROXY_HEADERS = frozenset({b"forwarded", b"via", b"x-real-ip"})
_HOST = re.compile(rb"(?:\[([0-9a-fA-F:.]+)\]|([\w.]+))(?::\d+)?")
_SET_A_KEY = "Set GOINGRATE_API_KEY and GOINGRATE_ADMIN_KEY"


def is_open(path: str) -> bool:
    """The health routes and the page's own files hold nothing about the market."""
    return path in _OPEN_PATHS or path.startswith(_PAGE_FILES)


class Access:
    """With any key set, every guarded route needs one. With none, only this machine's own programs get in."""

    def __init__(self, api_key: str | None = None, admin_key: str | None = None) -> None:
        for name, key in (("GOINGRATE_API_KEY", api_key), ("GOINGRATE_ADMIN_KEY", admin_key)):
            if key and not re.fullmatch(f"[!-~]{{{SHORTEST_KEY},}}", key):
                raise BadInput(
                    f"{name} must be at least {SHORTEST_KEY} ASCII characters with no spaces. "
                    "`openssl rand -hex 24` makes one."
                )
        if api_key and api_key == admin_key:
            raise BadInput(
                "GOINGRATE_API_KEY and GOINGRATE_ADMIN_KEY are the same, so any reader could write. Change one."
            )
        self._reader = _digest(api_key.encode()) if api_key else b""
        self._admin = _digest(admin_key.encode()) if admin_key else b""
        self.keyless = not (api_key or admin_key)

    def check_listening(self, host: str) -> None:
        if self.keyless and not _is_loopback(host):
            raise BadInput(f'Without a key, anyone who can reach "{host}" could read and write. {_SET_A_KEY} first.')

    def check(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        if self.keyless:
            _check_local(headers)
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        offered = _digest(key.strip())
        is_reader, is_admin = hmac.compare_digest(offered, self._reader), hmac.compare_digest(offered, self._admin)
        if scheme.lower() != b"bearer" or not (is_reader or is_admin):
            raise Refusal(401, 'Send a valid key, as "Authorization: Bearer KEY".', {"WWW-Authenticate": "Bearer"})
        if not (is_admin or path in _POSTS_THAT_READ or method in ("GET", "HEAD")):
            remedy = "Send the admin key." if self._admin else "Writes are off until GOINGRATE_ADMIN_KEY is set."
            raise Refusal(403, f"This key may only price and read. {remedy}")


def _digest(key: bytes) -> bytes:
    """Digests are all of one length, so comparing them does not give away a key's."""
    return hashlib.sha256(key).digest()


def _check_local(headers: Mapping[bytes, bytes]) -> None:
    host = headers.get(b"host", b"")
    if not _names_loopback(host):  # a site can point its own name at 127.0.0.1, but not hide that name
        raise Refusal(403, f"With no key set, the service answers only as localhost. {_SET_A_KEY} to use another name.")
    origin = headers.get(b"origin")
    if (origin is not None and origin != b"http://" + host) or headers.get(b"sec-fetch-site", b"").endswith(b"-site"):
        raise Refusal(403, "With no key set, requests from another site's page are refused.")
    for name in headers:
        if name in _PROXY_HEADERS or name.startswith(b"x-forwarded-"):
            raise Refusal(403, f"With no key set, requests through a proxy are refused. {_SET_A_KEY}.")


@lru_cache(maxsize=16)
def _names_loopback(host_header: bytes) -> bool:
    match = _HOST.fullmatch(host_header)
    return match is not None and _is_loopback((match[1] or match[2]).decode())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
