"""Identification of recordings by content, whatever their name, directory or file format.

A recording has several content IDs, and two recordings are the same if they share any. Checkpoints
store the IDs, so the hashed bytes must never change.
"""

import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmspl.fileio.features import FeatureVideo

# Content IDs by video name.
ContentIds = Mapping[str, Sequence[str]]

_ID_LENGTH = 32
_BLOCK_VALUES = 2**14
_MIN_BLOCK_SNIPPETS = 8
_MIN_DISTINCT_VALUES = 64


def hash_text(text: str) -> str:
    """Return the content ID that stands for a file's hash or fingerprint."""
    return hashlib.sha256(text.encode()).hexdigest()[:_ID_LENGTH]


def hash_feature_values(features: FeatureVideo) -> str:
    """Return a content ID that does not depend on format, layout, pooling or column order.

    It covers the length and a central block at half precision. If that block is too uniform to
    identify a recording, as during a tracking gap, it covers all values.
    """
    features = replace(features, pool=1, columns=sorted(features.stored_columns))
    length = len(features)
    block_length = min(length, max(_MIN_BLOCK_SNIPPETS, _BLOCK_VALUES // features.spec.width))
    start = (length - block_length) // 2
    with np.errstate(over='ignore'):
        block = features.read_snippets(start, start + block_length).astype('<f2')

    digest = hashlib.sha256(str(length).encode())
    has_distinct_snippets = 2 * len({snippet.tobytes() for snippet in block}) > block_length
    if has_distinct_snippets and len(np.unique(block.view(np.uint16))) >= _MIN_DISTINCT_VALUES:
        digest.update(block.tobytes())
    else:
        chunk_size = features.max_snippets_per_read
        for start in range(0, length, chunk_size):
            chunk = features.read_snippets(start, min(start + chunk_size, length))
            digest.update(chunk.astype('<f4').tobytes())
    return digest.hexdigest()[:_ID_LENGTH]


def match_content(content_ids: ContentIds, reference_ids: ContentIds) -> dict[str, str]:
    """Return, for each video that is also among the references, its name there.

    Args:
        content_ids: The videos to look up.
        reference_ids: The reference videos.
    """
    name_by_id = {value: name for name, values in reference_ids.items() for value in values}
    return {
        name: name_by_id[value]
        for name, values in content_ids.items()
        for value in values
        if value in name_by_id
    }


def label_connected_groups(key_sets: Sequence[Iterable[Hashable]]) -> list[int]:
    """Return for each item the lowest index among the items that shared keys connect it to.

    Args:
        key_sets: The keys of each item.
    """
    parents = list(range(len(key_sets)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_index_by_key: dict[Hashable, int] = {}
    for index, keys in enumerate(key_sets):
        for key in keys:
            roots = find_root(first_index_by_key.setdefault(key, index)), find_root(index)
            parents[max(roots)] = min(roots)
    return [find_root(index) for index in range(len(key_sets))]
