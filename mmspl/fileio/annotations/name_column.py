"""A dictionary-encoded column of strings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mmspl.structures.array_types import BoolArray, IntArray
from mmspl.structures.events import index_names


@dataclass
class NameColumn:
    """A column of N strings, of which each distinct one is stored and processed once.

    Attributes:
        names: The distinct strings.
        ids: (N,) indices into ``names``.
    """

    names: list[str]
    ids: IntArray

    @classmethod
    def from_names(cls, row_names: list[str], initial_names: Sequence[str] = ()) -> 'NameColumn':
        """Return the encoded column.

        Args:
            row_names: The string of each row.
            initial_names: Strings that come first in ``names``, even if no row has them.
        """
        return cls(*index_names(row_names, initial_names))

    def __getitem__(self, row: int) -> str:
        return self.names[self.ids[row]]

    def map_names(self, function: Callable[[str], str]) -> 'NameColumn':
        """Return the column with ``function`` applied to each name. Equal results are merged."""
        names, new_ids = index_names(map(function, self.names))
        return NameColumn(names, new_ids[self.ids])

    def compute_mask(self, predicate: Callable[[str], object]) -> BoolArray:
        """Return the (N,) mask of the rows whose name satisfies ``predicate``."""
        return np.array([bool(predicate(name)) for name in self.names], dtype=bool)[self.ids]
