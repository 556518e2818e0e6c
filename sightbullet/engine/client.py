"""The state that sightbullet keeps for each PyBullet client, and the lock around PyBullet calls.

PyBullet reuses body, shape and client ids immediately and without notice. So a matching id never
proves that a cached entry is valid, and each entry is checked against the live world before use.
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

ReadCache = dict[Hashable, Any]


class MarkedBody(NamedTuple):
    """A body that sightbullet created, marked so that it can be recognised when ids are reused.

    The mark is a tiny, unique number that is stored as the restitution of one link. It is removed
    with the body and survives `restoreState`. PyBullet's user data is not used for this, because
    after `syncBodyInfo` an extra user data entry corrupts the entries of the user's own program.
    """

    id: int
    link_count: int  # the number of links, not counting the base
    marked_link: int  # the index of the link whose restitution holds the mark
    mark: float


class Capsules(NamedTuple):
    """The capsules round a posed chain's body, in the form that `chain.capsules` tests."""

    body: MarkedBody
    frames: Floats  # The body's owner updates these rows in place whenever it moves the body.
    radii: Floats


@dataclass(eq=False)
class Client:
    """The caches that belong to one PyBullet client.

    Always get an instance from `client_state`, so that every `World` on that client shares it.
    """

    id: int  # PyBullet's `physicsClientId`
    skeletons: dict[int, Skeleton] = field(default_factory=dict)  # kinematic trees, by body id
    # Maps the id of a body that is part of a chain to all the bodies that make up that chain.
    chain_bodies: dict[int, list[MarkedBody]] = field(default_factory=dict)
    posed_capsules: dict[int, Capsules] = field(default_factory=dict)  # by body id
    # The ids of the shapes used in closest-point queries. A box is keyed by its half extents, and
    # the tiny sphere that stands in for a point is keyed by None.
    probe_shapes: dict[Vec | None, int] = field(default_factory=dict)
    # The user data id that PyBullet should hand out next. Getting any other id suggests that
    # `resetSimulation` has been called: see `engine/probe.py`.
    expected_user_data_id: int = -1
    suspected_resets: int = 0  # how many times the world may have been reset
    # Maps a heightfield's body id to (a fingerprint for detecting changes, the measured cell size).
    heightfield_cell_sizes: dict[int, tuple[Any, float]] = field(default_factory=dict)
    # Maps a heightfield's body id to (a fingerprint for detecting changes, the measured AABB).
    heightfield_aabbs: dict[int, tuple[bytes, Floats]] = field(default_factory=dict)
    # The id and the AABB's bytes of each body that was found not to be a heightfield.
    known_non_heightfields: set[tuple[int, bytes]] = field(default_factory=set)
    # Results of PyBullet reads, kept for reuse inside a `caching_reads` block. None outside one.
    read_cache: ReadCache | None = None
    uses_smooth_visuals: bool = False  # whether new round shapes are drawn as smooth meshes


ReadResult = TypeVar("ReadResult")
QueryFunction = TypeVar("QueryFunction", bound=Callable[..., Any])

_clients: dict[int, Client] = {}

# One query makes many PyBullet calls, and a call from another thread in between can crash the
# process. PyBullet holds Python's GIL anyway, so one lock for all clients costs no parallelism.
ENGINE_LOCK = RLock()
# Hold the lock across a fork. Otherwise the child process could inherit it locked by a thread that
# does not exist in the child.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=ENGINE_LOCK.acquire,
        after_in_parent=ENGINE_LOCK.release,
        after_in_child=ENGINE_LOCK.release,
    )


def engine_locked(query: QueryFunction) -> QueryFunction:
    """Decorate a function so that it holds `ENGINE_LOCK`, and other threads' queries must wait."""

    @wraps(query)
    def locked(*arguments: Any, **keywords: Any) -> Any:
        with ENGINE_LOCK:
            return query(*arguments, **keywords)

    return cast(QueryFunction, locked)


def client_state(client_id: int) -> Client:
    """Return the shared `Client` for a PyBullet client id, creating it on first use."""
    client = _clients.get(client_id)
    if client is None:
        client = _clients.setdefault(client_id, Client(client_id))
    return client


def is_current(client: Client) -> bool:
    """Return False if this `Client` has been discarded, even if its id is now in use again."""
    return _clients.get(client.id) is client


def forget_client(client_id: int) -> None:
    """Discard everything that is cached for a client id."""
    _clients.pop(client_id, None)


@contextmanager
def caching_reads(client_id: int, earlier_reads: ReadCache | None = None) -> Iterator[ReadCache]:
    """Make `cached_read` reuse its results for the duration of the `with` block.

    The bodies that are read must not move during the block. The block's value holds its reads. If
    nothing has moved since, a later block may take that value as `earlier_reads`.
    """
    client = client_state(client_id)
    client.read_cache = {} if earlier_reads is None else earlier_reads
    try:
        yield client.read_cache
    finally:
        client.read_cache = None


def cached_read(
    client: Client, read: Callable[..., ReadResult], *arguments: Hashable
) -> ReadResult:
    """Return `read(client, *arguments)`, reusing an earlier result inside `caching_reads`."""
    if client.read_cache is None:
        return read(client, *arguments)
    key = read, arguments
    if key not in client.read_cache:
        client.read_cache[key] = read(client, *arguments)
    result: ReadResult = client.read_cache[key]
    return result
