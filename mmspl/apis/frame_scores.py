"""The per-frame score tables of ``predict``."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from mmengine.structures import BaseDataElement

from mmspl.errors import InputError
from mmspl.fileio.outputs import reject_overwrite
from mmspl.fileio.results import RecordingInfo, encode_file_name
from mmspl.fileio.results.frame_scores import FRAME_SCORES_SIGNATURES, write_frame_scores
from mmspl.structures.array_types import FloatArray
from mmspl.structures.time_base import convert_frames_to_seconds
from mmspl.video.timestamps import read_frame_edges


def resolve_score_paths(directory: str | Path, names: Sequence[str]) -> dict[str, Path]:
    """Return each recording's output file.

    Args:
        directory: The output directory.
        names: The recordings' names.

    Raises:
        InputError: If such a file exists and is not an earlier score table.
    """
    paths = {name: Path(directory, f'{encode_file_name(name)}.csv') for name in names}
    for path in paths.values():
        try:
            reject_overwrite(path, False, (), *FRAME_SCORES_SIGNATURES)
        except InputError as error:
            if error.code != 'output_exists':
                raise
            raise InputError(
                'already exists, and is not a table of scores. Set another `scores` directory.',
                code='output_exists',
                location=path,
                option='scores',
            ) from None
    return paths


def export_frame_scores(
    sample: BaseDataElement, class_names: Sequence[str], video_path: Path | None, path: Path
) -> None:
    """Write one recording's table.

    Args:
        sample: A result of ``localize_batch``.
        class_names: The model's classes.
        video_path: The recording's video, whose timestamps are the frames' times.
        path: The CSV file to write.
    """
    recording = RecordingInfo(
        invalid_intervals=sample.invalid_intervals,
        is_out_of_distribution=sample.is_out_of_distribution,
    )
    write_frame_scores(
        path,
        class_names,
        sample.snippet_scores,
        sample.time_base,
        _get_frame_times(sample, video_path),
        recording.find_unobserved_intervals(),
    )


def _get_frame_times(sample: BaseDataElement, video_path: Path | None) -> FloatArray | None:
    if video_path:
        with suppress(InputError):  # Tracks next to an unreadable video have a stated frame rate.
            return read_frame_edges(video_path)[:-1]
    if fps := sample.get('frame_rate'):
        return convert_frames_to_seconds(np.arange(round(sample.duration * fps)), fps)
    return None
