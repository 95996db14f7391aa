"""Perceptual signatures, which recognize a re-encoded or trimmed copy of a recording.

A signature has a 64-bit code for each snippet: the signs of random projections of the change in the
features around it. A copy has similar codes at a constant offset. As in audio fingerprinting,
equal 16-bit parts of codes vote for offsets, and the bit error rate verifies the best ones.
Checkpoints store signatures, so their computation must never change.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mmspl.fileio.features import FeatureVideo
from mmspl.structures.packing import expand_spans

Signature = NDArray[np.uint64]  # (T,) codes; 0 where the features hardly change.
NO_SIGNATURE: Signature = np.zeros(0, np.uint64)

_BIT_COUNT = 64
_PART_COUNT = 4
_WINDOW_SNIPPETS = 3  # The change is the difference between two adjacent windows.
_MIN_CHANGE_QUANTILE = 0.25  # Smaller changes are mostly compression noise.
_MAX_QUERY_CODES = 2000
_MAX_PART_OCCURRENCES = 200  # A more frequent part says little, and would make the search slow.
_MAX_CANDIDATES = 4
# Over n codes, the bits of a copy correlate by at least `max(_MIN_CORRELATION, _MIN_Z / sqrt(n))`.
_MIN_CORRELATION = 0.5
_MIN_Z = 4.5
_MIN_OVERLAP_FRACTION = 0.5  # Of the shorter signature.
# Periodic content, such as keyframe artifacts, gets this fraction of the votes at other offsets.
_MAX_SECOND_VOTE_RATIO = 0.5


def compute_signature(features: FeatureVideo) -> Signature:
    """Return the signature of features, which does not depend on pooling or column order."""
    features = replace(features, pool=1, columns=sorted(features.stored_columns))
    length, chunk_size = len(features), features.max_snippets_per_read
    projected = np.concatenate(
        [
            features.read_snippets(start, min(start + chunk_size, length)).astype(np.float32)
            @ _build_projection(features.spec.width)
            for start in range(0, length, chunk_size)
        ]
    )
    window = _WINDOW_SNIPPETS
    if length < 2 * window:
        return NO_SIGNATURE
    sums = np.lib.stride_tricks.sliding_window_view(projected, window, axis=0).sum(axis=2)
    changes = sums[window:] - sums[:-window]
    codes = np.packbits(changes > 0, axis=1).view('<u8')[:, 0]
    magnitudes = np.abs(changes).sum(axis=1)
    return np.where(magnitudes > np.quantile(magnitudes, _MIN_CHANGE_QUANTILE), codes, np.uint64(0))


class SignatureIndex:
    """Finds the reference recordings of which a recording is a copy, in whole or in part.

    Args:
        references: Signatures by video name.
    """

    def __init__(self, references: Mapping[str, Signature]) -> None:
        self._names, self._signatures = list(references), list(references.values())
        lengths = np.array([len(signature) for signature in self._signatures], np.int64)
        codes = np.concatenate([NO_SIGNATURE, *self._signatures])
        keys, positions = _split_codes(codes, np.flatnonzero(codes))
        order = np.argsort(keys, kind='stable')
        self._keys = keys[order]
        self._owners = np.repeat(np.arange(len(lengths)), lengths)[positions[order]]
        self._rows = positions[order] - (np.cumsum(lengths) - lengths)[self._owners]

    def find_copies(self, query: Signature) -> list[str]:
        """Return the names of the references that match a signature, best first."""
        rows = np.flatnonzero(query)
        keys, rows = _split_codes(query, rows[:: len(rows) // _MAX_QUERY_CODES + 1])
        spans = np.stack([self._keys.searchsorted(keys, side) for side in ('left', 'right')], 1)
        is_rare = spans[:, 1] - spans[:, 0] <= _MAX_PART_OCCURRENCES
        hits, key_indices = expand_spans(spans[is_rare])
        hit_offsets = self._rows[hits] - rows[is_rare][key_indices]
        pairs, votes = np.unique(self._owners[hits] + 1j * hit_offsets, return_counts=True)
        owners, offsets = pairs.real.astype(np.int64), pairs.imag.astype(np.int64)

        order = np.argsort(-votes, kind='stable')
        _, first_ranks = np.unique(owners[order], return_index=True)
        names = []
        for best in order[np.sort(first_ranks)[:_MAX_CANDIDATES]]:
            owner, offset = owners[best], offsets[best]
            is_elsewhere = (owners == owner) & (np.abs(offsets - offset) > _WINDOW_SNIPPETS)
            is_unique = votes[is_elsewhere].max(initial=0) <= _MAX_SECOND_VOTE_RATIO * votes[best]
            if is_unique and _is_copy(query, self._signatures[owner], offset):
                names.append(self._names[owner])
        return names


@cache
def _build_projection(width: int) -> NDArray[np.float32]:
    # The stream of NumPy's legacy generator is guaranteed never to change.
    return np.random.RandomState(0).standard_normal((width, _BIT_COUNT)).astype(np.float32)


def _split_codes(codes: Signature, rows: NDArray[np.int64]) -> tuple[np.ndarray, np.ndarray]:
    """Return a key for each part of the codes in ``rows``, and the row of each key."""
    parts = codes[rows].view(np.uint16).reshape(-1, _PART_COUNT).astype(np.int32)
    keys = parts * _PART_COUNT + np.arange(_PART_COUNT, dtype=np.int32)
    return keys.ravel(), rows.repeat(_PART_COUNT)


def _is_copy(query: Signature, reference: Signature, offset: int) -> bool:
    """Return whether the codes ``query[i]`` agree with ``reference[i + offset]``."""
    first, second = query[max(0, -offset) :], reference[max(0, offset) :]
    first, second = first[: len(second)], second[: len(first)]
    if len(first) < _MIN_OVERLAP_FRACTION * min(len(query), len(reference)):
        return False
    errors = (first ^ second)[(first != 0) & (second != 0)]
    correlation = 1 - 2 * np.unpackbits(errors.view(np.uint8)).mean()
    return bool(correlation >= max(_MIN_CORRELATION, _MIN_Z / np.sqrt(len(errors))))
