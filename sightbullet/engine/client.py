"""What is kept for one PyBullet client between calls.

The engine reuses body, shape and client ids at once, and gives no notice. So nothing here is
trusted on the strength of an id: each entry is checked against the live world before it is used.
"""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from threading import RLock
from typing import Any, NamedTuple, TypeVar, cast

from sightbullet.engine.skeleton import Skeleton
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats


class OwnBody(NamedTuple):
    """A body that we made. Its `mark` is a tiny unique number, the restitution of one `link`.

    That goes with the body and survives `restoreState`. So would user data, but after
    `syncBodyInfo` an entry of ours corrupts the host's own.
    """

    id: int
    links: int
    link: int
    mark: float


@dataclass(eq=False)
class Client:
    """Get it from `client_state`, so that every World on one id shares it."""

    id: int
    skeletons: dict[int, Skeleton] = field(default_factory=dict)
    chains: dict[int, list[OwnBody]] = field(default_factory=dict)  # by each of their ids
    probe_shapes: dict[Vec | None, int] = field(default_factory=dict)
    reset_token: int = -1  # see `probe.Probe`
    resets: int = 0  # how often there may have been one
    terrain_cells: dict[int, tuple[Any, float]] = field(default_factory=dict)
    terrain_bounds: dict[int, tuple[bytes, Floats]] = field(default_factory=dict)
    not_terrain: set[bytes] = field(default_factory=set)  # see `heights.widen_aabbs`
    readings: dict[Hashable, Any] | None = None  # see `caching_reads`
    has_fine_looks: bool = False  # see `building.shapes`


Reading = TypeVar("Reading")

Function = TypeVar("Function", bound=Callable[..., Any])

_clients: dict[int, Client] = {}
# One query is many engine calls, and another thread's between them can crash the process. PyBullet
# holds the interpreter's lock anyway, so one lock for all clients costs nothing more.
ENGINE_LOCK = RLock()
if hasattr(os, "register_at_fork"):  # or a child could start with it held by a thread that it lacks
    os.register_at_fork(
        before=ENGINE_LOCK.acquire,
        after_in_parent=ENGINE_LOCK.release,
        after_in_child=ENGINE_LOCK.release,
    )


def engine_locked(query: Function) -> Function:
    """Lets one thread at a time into any query that reads the engine."""

    @wraps(query)
    def locked(*arguments: Any, **options: Any) -> Any:
        with ENGINE_LOCK:
            return query(*arguments, **options)

    return cast(Function, locked)


def client_state(client_id: int) -> Client:
    return _clients.get(client_id) or _clients.setdefault(client_id, Client(client_id))


def is_current(client: Client) -> bool:
    """False once the client has been forgotten, even if its id is in use again."""
    return _clients.get(client.id) is client


def forget(client_id: int) -> None:
    _clients.pop(client_id, None)


@contextmanager
def caching_reads(client_id: int) -> Iterator[None]:
    """Caches the results of `cached_read` for a block, in which the bodies read must not move."""
    client = client_state(client_id)
    client.readings = {}
    try:
        yield
    finally:
        client.readings = None


def cached_read(client: Client, read: Callable[..., Reading], *arguments: Hashable) -> Reading:
    """`read(client, *arguments)`, or its last result if the world is `caching_reads`."""
    if client.readings is None:
        return read(client, *arguments)
    if (read, arguments) not in client.readings:
        client.readings[read, arguments] = read(client, *arguments)
    result: Reading = client.readings[read, arguments]
    return result
