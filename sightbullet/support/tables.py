"""Tables: NumPy structured arrays, whose rows a kernel reads and writes by field name.

A table is as cheap to make, and to pass to a kernel, as one plain array. With an array for each
field, that cost would be most of a small scan.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Protocol, TypeVar, cast, get_type_hints, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import scalar

Row = TypeVar("Row")
VecField = Annotated[Floats, 3]  # a vector in a row: see `load` and `store`

_FIELD_TYPES = {bool: np.bool_, int: np.int64, float: np.float64, VecField: (np.float64, 3)}


class Table(Protocol[Row]):
    """The type of such an array. `table[3]` is a row, and `table["name"]` a column."""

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


def dtype_of(row: type) -> np.dtype[Any]:
    """The dtype of a table, from a class that lists a row's fields and their types."""
    hints = get_type_hints(row, include_extras=True)
    if taken := [name for name in hints if hasattr(np.record, name)]:
        raise TypeError(f"uncompiled code would read NumPy's own attribute for the fields {taken}")
    fields = np.dtype([(name, _FIELD_TYPES[hint]) for name, hint in hints.items()], align=True)
    return np.dtype((np.record, fields))


# NumPy's own functions, typed as making tables.
empty: Callable[[int, np.dtype[Any]], Any] = np.empty
zeros: Callable[[int, np.dtype[Any]], Any] = np.zeros
from_bytes: Callable[[bytearray, np.dtype[Any]], Any] = np.frombuffer


def fill_table(dtype: DTypeLike, capacity: int, fill: Callable[..., int], *arguments: Any) -> Any:
    """The rows that the kernel `fill(rows, *arguments)` writes.

    It returns how many it has. If they did not all fit, it is run again with room for them.
    """
    rows = np.empty(capacity, dtype)
    count = fill(rows, *arguments)
    return rows[:count] if count <= capacity else fill_table(dtype, count, fill, *arguments)


def concatenate(tables: Sequence[Table[Row]]) -> Table[Row]:
    """`np.concatenate`, which is slow on tables because it copies them field by field."""
    if len(tables) == 1:
        return tables[0]
    arrays: list[Any] = [*tables]
    whole: Any = np.concatenate([array.view(np.uint8) for array in arrays])
    return cast("Table[Row]", whole.view(arrays[0].dtype))


@scalar
def load(field: VecField) -> tuple[float, float, float]:
    return field[0], field[1], field[2]


@scalar
def store(field: VecField, v: tuple[float, float, float]) -> None:
    field[0], field[1], field[2] = v
