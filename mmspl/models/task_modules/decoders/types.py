"""The input and output of a decoder."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mmspl.structures.array_types import FloatArray, IntArray

# One video's arrays by name; docs/extending.md lists them.
DecoderInputs = Mapping[str, Any]


class Detections(NamedTuple):
    """K detections in one video. A decoder may return a plain tuple in its place.

    Attributes:
        spans: (K, 2) start and end, in snippets.
        labels: (K,) class indices.
        scores: (K,) confidences.
    """

    spans: FloatArray
    labels: IntArray
    scores: FloatArray
