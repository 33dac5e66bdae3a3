"""Ray's HTTP interface.

Ray's own client would import Ray into the user's process, take its address and token from the
environment whatever it is given, and read the token just once.
"""

import contextlib
import http.client
import json
import os
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode, urlsplit

from scaldbook.credentials import Secret, redacted
from scaldbook.errors import ClusterError

MOST_UPLOAD_BYTES = 100 * 2**20 - 1

_ANSWER_SECONDS = 10
_TRANSFER_SECONDS = 600
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class UnreachableError(ClusterError):
    """No answer came from Ray. One may come later."""


class MissingError(ClusterError):
    """Ray has no such job, package or file."""


def jobs_address(text: str, given_as: str) -> str:
    """The address with its scheme, or an error that says what one looks like."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(text)
        plain = not (parts.username or parts.password or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return text.rstrip("/")
    raise ClusterError(
        f"{given_as} is {redacted(text)!r}, but Scaldbook needs the address of a cluster's "
        "dashboard, such as http://head:8265, with no password in it. "
        "Pass that to connect(), or call disconnect() to use a private cluster."
    )


def ambient_token() -> Secret | None:
    """The token where Ray's own commands look for it."""
    if token := os.environ.get("RAY_AUTH_TOKEN", "").strip():
        return Secret(token)
    named = os.environ.get("RAY_AUTH_TOKEN_PATH")
    try:
        return Secret(Path(named or "~/.ray/auth_token").expanduser().read_text().strip())
    except OSError as error:
        if named:
            raise ClusterError(f"RAY_AUTH_TOKEN_PATH is {named}: {error.strerror}.") from None
        return None


class Endpoint:
    """With no `token`, it uses the ambient one if it `may_look` for that."""

    def __init__(
        self,
        address: str,
        token: Secret | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        may_look: bool = True,
    ) -> None:
        self.address, self.is_ambient = address, may_look and token is None
        self.answered_at = self.failed_at = -float("inf")
        self._token, self._headers = token, dict(headers or {})
        self._needs_token = False  # A cluster with no authentication refuses a token.
        direct = (
            [urllib.request.ProxyHandler({})] if urlsplit(address).hostname in _LOOPBACK else []
        )
        self._opener = urllib.request.build_opener(*direct)

    def version(self) -> str:
        with contextlib.suppress(MissingError, KeyError, TypeError):
            return str(self._json("GET", "/api/version")["ray_version"])
        raise self._not_ray()

    def has_package(self, name: str) -> bool:
        """Asking also tells Ray to delete the package in ten minutes, unless a job is using it."""
        with contextlib.suppress(MissingError), self._open("GET", f"/api/packages/gcs/{name}"):
            return True
        return False

    def put_package(self, name: str, data: bytes) -> None:
        with self._open("PUT", f"/api/packages/gcs/{name}", data, _TRANSFER_SECONDS):
            pass

    def submit(self, request: Mapping[str, Any]) -> None:
        self._json("POST", "/api/jobs/", json.dumps(request).encode(), _TRANSFER_SECONDS)

    def job(self, job_id: str) -> dict[str, Any]:
        return dict(self._json("GET", f"/api/jobs/{quote(job_id)}"))

    def logs(self, job_id: str) -> str:
        return str(self._json("GET", f"/api/jobs/{quote(job_id)}/logs")["logs"])

    def stop(self, job_id: str) -> None:
        self._json("POST", f"/api/jobs/{quote(job_id)}/stop", b"")

    def download(self, node: str, name: str, into: BinaryIO) -> None:
        """Copy a file from the folder of a node's logs, as `ray logs cluster NAME` does."""
        query = {"node_id": node, "filename": name, "lines": -1, "timeout": _TRANSFER_SECONDS}
        with self._open("GET", f"/api/v0/logs/file?{urlencode(query)}") as response:
            shutil.copyfileobj(response, into)
        if not into.tell():  # Ray sometimes answers so for a missing file. None of ours is empty.
            raise MissingError(f"The Ray cluster at {self.address} has no {name}.")

    def _json(
        self, method: str, path: str, data: bytes | None = None, timeout: float = _ANSWER_SECONDS
    ) -> Any:
        with self._open(method, path, data, timeout) as response:
            body = response.read()
        try:
            return json.loads(body)
        except ValueError:
            raise self._not_ray() from None

    @contextlib.contextmanager
    def _open(
        self, method: str, path: str, data: bytes | None = None, timeout: float = _ANSWER_SECONDS
    ) -> Iterator[BinaryIO]:
        try:
            with self._send(method, path, data, timeout) as response:
                self.answered_at = time.monotonic()
                yield response
        except urllib.error.HTTPError as error:
            with error:
                raise self._refusal(error.code, error.read().decode(errors="replace")) from None
        except (urllib.error.URLError, ConnectionError, TimeoutError) as error:
            raise self._unreachable(getattr(error, "reason", error)) from None
        except http.client.HTTPException as error:
            raise self._unreachable(f"the answer was not whole HTTP ({error!r:.80})") from None

    def _send(self, method: str, path: str, data: bytes | None, timeout: float) -> Any:
        request = urllib.request.Request(self.address + path, data, method=method)
        headers = {"Content-Type": "application/json"} | self._headers
        with_token = self._needs_token
        if with_token and (token := self._find_token()):
            taken = "authorization" in map(str.lower, headers)  # By a proxy in front of Ray.
            headers["X-Ray-Authorization"] = bearer = f"Bearer {token}"
            if not taken:
                headers["Authorization"] = bearer
        for name, value in headers.items():
            request.add_unredirected_header(name, value)
        try:
            return self._opener.open(request, timeout=timeout)
        except urllib.error.HTTPError as error:
            if error.code != http.HTTPStatus.UNAUTHORIZED:
                raise
            self._needs_token = not with_token
            if with_token:
                raise
            error.close()
        return self._send(method, path, data, timeout)

    def _find_token(self) -> str:
        secret = ambient_token() if self.is_ambient else self._token
        token = secret.reveal().strip() if secret else ""
        if not (token.isascii() and token.isprintable()):
            raise ClusterError("A cluster's token is one line of ASCII text, and this is not.")
        return token

    def _refusal(self, code: int, body: str) -> ClusterError:
        last_line = redacted(body.strip().rpartition("\n")[2])[:300]
        is_missing = code == 404 or "file is not found" in body
        if not is_missing and (code == 429 or code >= 500):  # A proxy, or a head in trouble.
            return self._unreachable(f"it answered {code}, {last_line.rstrip('.')}")
        self.answered_at = time.monotonic()
        if code in (401, 403):
            return ClusterError(
                f"The Ray cluster at {self.address} "
                f"{'needs a token' if code == 401 else 'refused the token'}. "
                f"Pass the one that `ray get-auth-token` prints on its head: "
                f'connect("{self.address}", token=...).'
            )
        kind = MissingError if is_missing else ClusterError
        return kind(f"The Ray cluster at {self.address} answered {code}: {last_line}")

    def _unreachable(self, reason: object) -> ClusterError:
        self.failed_at = time.monotonic()
        return UnreachableError(f"The Ray cluster at {self.address} cannot be reached: {reason}.")

    def _not_ray(self) -> ClusterError:
        return ClusterError(
            f"{self.address} does not answer as Ray Jobs does. "
            "Use the address of the cluster's dashboard, whose port is usually 8265."
        )
