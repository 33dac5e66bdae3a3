"""Which cluster this process's runs go to."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from scaldbook.credentials import Secret, redacted
from scaldbook.errors import ClusterError
from scaldbook.runners.ray.remote.endpoint import Endpoint, jobs_address

_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")  # In Ray's own order.


@dataclass(repr=False)
class Connection:
    """An existing cluster. After a `with` block, runs go where they went before it."""

    endpoint: Endpoint
    env: Mapping[str, str] = field(default_factory=dict)
    shared: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    runtime_env: Mapping[str, Any] = field(default_factory=dict)
    before: "Connection | Literal['private', 'ambient']" = "ambient"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        global _chosen
        _chosen = self.before

    def __repr__(self) -> str:
        return f"<Connected to the Ray cluster at {self.endpoint.address}>"


_chosen: Connection | Literal["private", "ambient"] = "ambient"
_connected: dict[str, Endpoint] = {}  # Jobs are still followed after a `disconnect`.
_found: dict[tuple[str, bool], Endpoint] = {}


def connect(
    address: str,
    token: str | Secret | None = None,
    *,
    env: Iterable[str] | Mapping[str, str] = (),
    shared: Iterable[str | os.PathLike[str]] = (),
    modules: Iterable[str] = (),
    runtime_env: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Connection:
    """Send runs to an existing Ray cluster from now on or, in a `with` block, until it ends.

    address: its dashboard, which serves Ray Jobs.
    token: by default RAY_AUTH_TOKEN, or the file RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token.
    env: the environment variables that functions get, as names or as a dict.
    shared: folders that all its nodes share, and that this machine need not have.
    modules: your modules and packages to ship whole, besides those that a plan is seen to use.
    runtime_env: Ray's own, such as {"pip": ["nltk"]}.
    headers: for a proxy in front of it.

    >>> connect("http://127.0.0.1:8265", env=["AWS_PROFILE"])  # doctest: +SKIP
    <Connected to the Ray cluster at http://127.0.0.1:8265>
    """
    global _chosen
    if not isinstance(address, str):
        raise ClusterError(f"connect takes an address such as http://head:8265, not {address!r}.")
    address = jobs_address(address if "://" in address else f"http://{address}", "The address")
    if ours := {"working_dir", "py_modules"}.intersection(runtime_env or ()):
        raise ClusterError(f"Scaldbook sets `{min(ours)}` itself. Use `modules` or cached_file.")
    folders = tuple(map(os.fspath, _several(shared)))
    if relative := [folder for folder in folders if not PurePosixPath(folder).is_absolute()]:
        raise ClusterError(f"A `shared` folder has an absolute path, not {relative[0]!r}.")
    endpoint = Endpoint(address, Secret(token) if isinstance(token, str) else token, headers)
    connection = Connection(
        endpoint, _variables(env), folders, _several(modules), dict(runtime_env or {}), _chosen
    )
    endpoint.version()
    _chosen, _connected[address] = connection, endpoint
    return connection


def disconnect() -> None:
    """Go back to local runs and the private cluster, whatever RAY_ADDRESS says. Jobs go on.

    >>> disconnect()  # doctest: +SKIP
    """
    global _chosen
    _chosen = "private"


def is_connected() -> bool:
    """Whether `connect` has made Ray the default place to run."""
    return isinstance(_chosen, Connection)


def current() -> Connection | None:
    """None stands for the private cluster."""
    if isinstance(_chosen, Connection):
        return _chosen
    if not (name := _variable_in_force()):
        return None
    return Connection(endpoint_at(jobs_address(os.environ[name], name), may_look=True))


def destination() -> str:
    """Where a run on Ray would go now, in words."""
    if isinstance(_chosen, Connection):
        return f"the Ray cluster at {_chosen.endpoint.address}"
    if name := _variable_in_force():
        return f"the Ray cluster at {redacted(os.environ[name]).rstrip('/')}"
    return "a private Ray cluster on this machine"


def endpoint_at(address: str, *, may_look: bool) -> Endpoint:
    """The ambient token may be another cluster's, so it goes only where the user has sent it."""
    may_look |= address in (os.environ.get(name, "").rstrip("/") for name in _VARIABLES)
    if (address, may_look) not in _found:
        _found[address, may_look] = Endpoint(address, may_look=may_look)
    return _connected.get(address) or _found[address, may_look]


def _variable_in_force() -> str | None:
    name = next(filter(os.environ.get, _VARIABLES), None)
    return name if name and _chosen == "ambient" and os.environ[name] != "local" else None


def _several(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str | os.PathLike) else tuple(values)


def _variables(env: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    given = env if isinstance(env, Mapping) else {n: os.environ.get(n) for n in _several(env)}
    for name, value in given.items():
        if not isinstance(value, str):
            problem = "is not set here" if value is None else "must be a str"
            raise ClusterError(f"The variable {name} in `env` {problem}.")
    return {name: str(value) for name, value in given.items()}
