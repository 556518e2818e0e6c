"""Tables: NumPy structured arrays whose rows a Numba kernel reads and writes by field name.

A table is as cheap to allocate, and to pass to a kernel, as one plain array. With a separate array
for each field, that overhead would take most of the time of a small query.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Protocol, TypeVar, cast, get_type_hints, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import scalar

Row = TypeVar("Row")
VecField = Annotated[Floats, 3]
"""A 3D vector in a field of a table row, read by `load_vec` and written by `store_vec`."""

QuatField = Annotated[Floats, 4]
"""A quaternion in a field of a table row, read by `load_quat`."""

_DTYPE_BY_ANNOTATION = {
    bool: np.bool_,
    int: np.int64,
    float: np.float64,
    VecField: (np.float64, 3),
    QuatField: (np.float64, 4),
}


class Table(Protocol[Row]):
    """The static type of a structured array: `table[3]` is a row, and `table["name"]` a column."""

    @overload
    def __getitem__(self, index: int, /) -> Row: ...
    @overload
    def __getitem__(self, index: str, /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Table[Row]": ...
    def __setitem__(self, index: int | str, value: Row | Any, /) -> None: ...
    def __iter__(self) -> Iterator[Row]: ...
    def __len__(self) -> int: ...
    def item(self, index: int, /) -> tuple[Any, ...]: ...
    def take(self, indices: Ints, /) -> "Table[Row]": ...
    def compress(self, is_kept: Bools, /) -> "Table[Row]": ...


def dtype_of(row_class: type) -> np.dtype[Any]:
    """Return the structured dtype for a table, from a class whose annotations list the fields."""
    hints = get_type_hints(row_class, include_extras=True)
    clashes = [name for name in hints if hasattr(np.record, name)]
    if clashes:
        raise TypeError(
            f"uncompiled code would read NumPy's own attribute for the fields {clashes}"
        )
    fields = np.dtype(
        [(name, _DTYPE_BY_ANNOTATION[hint]) for name, hint in hints.items()], align=True
    )
    return np.dtype((np.record, fields))


# These are NumPy's own functions, with types that let mypy accept their results as tables.
empty: Callable[[int, np.dtype[Any]], Any] = np.empty
zeros: Callable[[int, np.dtype[Any]], Any] = np.zeros
from_bytes: Callable[[bytearray, np.dtype[Any]], Any] = np.frombuffer


def fill_table(dtype: DTypeLike, capacity: int, fill: Callable[..., int], *arguments: Any) -> Any:
    """Allocate a table, fill it by calling `fill(table, *arguments)`, and return the rows in use.

    `fill` must return the number of rows that it needs. If that exceeds `capacity`, it is called
    again with a table that is large enough.
    """
    rows = np.empty(capacity, dtype)
    count = fill(rows, *arguments)
    return rows[:count] if count <= capacity else fill_table(dtype, count, fill, *arguments)


def concatenate(tables: Sequence[Table[Row]]) -> Table[Row]:
    """Join tables end to end.

    The rows are copied as raw bytes, because `np.concatenate` is slow on structured arrays: it
    copies them one field at a time.
    """
    if len(tables) == 1:
        return tables[0]
    arrays: list[Any] = [*tables]
    joined: Any = np.concatenate([array.view(np.uint8) for array in arrays])
    return cast("Table[Row]", joined.view(arrays[0].dtype))


@scalar
def load_vec(field: VecField) -> tuple[float, float, float]:
    """Read a vector field of a table row as an (x, y, z) tuple."""
    return field[0], field[1], field[2]


@scalar
def load_quat(field: QuatField) -> tuple[float, float, float, float]:
    """Read a quaternion field of a table row as an (x, y, z, w) tuple."""
    return field[0], field[1], field[2], field[3]


@scalar
def store_vec(field: VecField, vector: tuple[float, float, float]) -> None:
    """Write an (x, y, z) tuple into a vector field of a table row."""
    field[0], field[1], field[2] = vector
