"""What produced a results file, as stored under its ``meta`` key ``provenance``."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from mmspl import __version__
from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex
from mmspl.fileio.results.results import Results

_READ_BYTES = 1 << 20


class Provenance(msgspec.Struct, kw_only=True):
    """The software and the model. The field names are keys of the file, and None is unknown.

    Attributes:
        version: The version of mmspl that predicted.
        training_version: The version that trained the model.
        checkpoint_sha256: The digest of the checkpoint file.
        seed: The training seed.
        extractor: The identity of the feature extractor, unless the user supplied features.
        snippet_seconds: The median stride of the training recordings' snippets.
        training_videos: The names of those recordings.
    """

    version: str | None = None
    training_version: str | None = None
    checkpoint_sha256: str | None = None
    seed: int | None = None
    extractor: dict[str, Any] | None = None
    snippet_seconds: float | None = None
    training_videos: list[str] = []


def build_provenance(meta: Mapping[str, Any], checkpoint: str | Path) -> dict[str, Any]:
    """Return the JSON values of a model's ``Provenance``.

    Args:
        meta: The checkpoint's ``meta``.
        checkpoint: Its path or URL.
    """
    strides = meta['data'].get('strides')  # The minimum, the median and the maximum.
    provenance = Provenance(
        version=__version__,
        training_version=meta.get('mmspl_version'),
        checkpoint_sha256=hash_checkpoint(checkpoint),
        seed=meta['seed'],
        extractor=meta['data'].get('extractor'),
        snippet_seconds=strides[len(strides) // 2] if strides else None,
        training_videos=list(meta.get('training_videos', ())),
    )
    return msgspec.to_builtins(provenance)


def hash_checkpoint(checkpoint: str | Path) -> str | None:
    """Return the SHA-256 digest of a local file, or None for a URL."""
    path = Path(checkpoint).expanduser()
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open('rb') as file:
        while chunk := file.read(_READ_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def get_provenance(results: Results) -> Provenance:
    """Return what the results record about their origin, which may be nothing."""
    return msgspec.convert(results.meta.get('provenance') or {}, Provenance)


def find_training_videos(results: Results) -> set[str]:
    """Return the videos of the results that are training videos, by content or by name."""
    index = NameIndex(results.videos)
    matches = {name for name, info in results.recordings.items() if info.is_training_video}
    for name in get_provenance(results).training_videos:
        with suppress(InputError):  # The name matches several videos.
            if match := index.find_name(name):
                matches.add(match)
    return matches
