"""Sidecars: ``<video>.json`` files that record the time base and origin of ``<video>.npy``."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.outputs import stage_atomic_write, write_text
from mmspl.structures import TimeBase
from mmspl.structures.json_values import reject_unknown_keys
from mmspl.structures.recording_quality import INTERVAL_KEYS

FORMAT_VERSION = 1
_KEYS = {
    *('format_version', 'time_base', 'duration', 'shape', 'source', 'extractor'),
    *('stream_widths', 'actor_size', *INTERVAL_KEYS),
}


def write_features(
    path: str | Path,
    features: np.ndarray,
    time_base: TimeBase,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write features and their sidecar.

    The old sidecar is removed first and the new one is written last, so an interrupted write never
    leaves a sidecar that describes another array.

    Args:
        path: The ``.npy`` file.
        features: (T, D) features.
        time_base: The time base of their snippets.
        metadata: Further sidecar entries: ``duration`` (seconds; by default the end of the last
            window), ``shape``, ``source``, ``extractor``, ``stream_widths``, and the
            entries of a ``RecordingQuality``.

    Raises:
        ValueError: If ``metadata`` has an unknown key.
    """
    path = Path(path)
    sidecar = {
        'format_version': FORMAT_VERSION,
        'time_base': time_base.to_dict(),
        'duration': time_base.compute_duration(len(features)),
        **(metadata or {}),
    }
    reject_unknown_keys(sidecar, _KEYS)
    text = json.dumps(sidecar, indent=1)
    sidecar_path = path.with_suffix('.json')
    with stage_atomic_write(path) as temporary_path:
        with temporary_path.open('wb') as file:
            # For a real file object NumPy uses `tofile`, whose errors have no errno.
            np.save(SimpleNamespace(write=file.write), features, allow_pickle=False)
        sidecar_path.unlink(missing_ok=True)
    write_text(sidecar_path, text)


def read_sidecar(path: str | Path) -> dict[str, Any] | None:
    """Read and validate the sidecar of a feature file.

    Args:
        path: The feature file.

    Returns:
        The sidecar's entries, or None if there is no JSON file or it is from another tool.

    Raises:
        InputError: If the sidecar is invalid, or has a newer format.
    """
    sidecar_path = f'{os.path.splitext(path)[0]}.json'
    if not os.path.isfile(sidecar_path):
        return None
    content = Path(sidecar_path).read_bytes()
    if b'"time_base"' not in content:
        return None
    try:
        sidecar = json.loads(content)
        if 'format_version' not in sidecar:
            return None
        _validate_sidecar(sidecar)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(
            f'invalid sidecar ({error}). Extract the features again.',
            code='invalid_sidecar',
            location=sidecar_path,
        ) from None
    return sidecar | {'duration': float(sidecar['duration'])}


def _validate_sidecar(sidecar: Mapping[str, Any]) -> None:
    if (version := sidecar['format_version']) > FORMAT_VERSION:
        raise ValueError(f'format_version {version} requires a newer mmspl')
    reject_unknown_keys(sidecar, _KEYS)
    if not 0 < (duration := float(sidecar['duration'])) < np.inf:
        raise ValueError(f'duration must be positive and finite, not {duration}')
    TimeBase.from_dict(sidecar['time_base'])
    if not all(type(width) is int and width > 0 for width in sidecar.get('stream_widths', ())):
        raise ValueError('stream_widths must be positive integers')
    if not 0 < sidecar.get('actor_size', 1) < np.inf:
        raise ValueError('actor_size must be positive and finite')
    for key in INTERVAL_KEYS:
        times = [time for start, end in sidecar.get(key, ()) for time in (start, end)]
        if not all(0 <= time < np.inf for time in times) or times != sorted(times):
            raise ValueError(f'{key} must be ascending and disjoint')
