"""Memoization of what a frozen component computes from each training sample."""

from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar


class _SizedValue(Protocol):
    @property
    def nbytes(self) -> int: ...


ValueT = TypeVar('ValueT', bound=_SizedValue)


class SampleCache(Generic[ValueT]):
    """Stores values until its capacity is used up. Later ones are computed in each step.

    Nothing is evicted, because training reads the samples cyclically. A value must depend only on
    its key, so that a resumed run equals an uninterrupted one.

    Args:
        max_bytes: The capacity.
    """

    def __init__(self, max_bytes: int = 2**30) -> None:
        self._max_bytes = self._free_bytes = max_bytes
        self._values: dict[Hashable, ValueT] = {}

    def get_or_compute(self, key: Hashable, compute: Callable[[], ValueT]) -> ValueT:
        """Return the stored value, or else a computed one.

        Args:
            key: Identifies the value.
            compute: Returns the value.
        """
        if (value := self._values.get(key)) is None:
            value = compute()
            if value.nbytes <= self._free_bytes:
                self._values[key] = value
                self._free_bytes -= value.nbytes
        return value

    def clear_values(self) -> None:
        """Remove all values."""
        self._values.clear()
        self._free_bytes = self._max_bytes
