"""Concatenation of the results of several files."""

from collections.abc import Mapping

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import find_unknown_labels, to_class_indices
from mmspl.fileio.results import Results
from mmspl.formatting import format_names


def concatenate_results(results_by_path: Mapping[str, Results]) -> Results:
    """Return the detections of all files, with the ``meta`` entries on which all of them agree.

    Args:
        results_by_path: Thresholded results, by the path of their file.

    Raises:
        InputError: If two files have the same video, or a model lacks another file's class.
    """
    tables = list(results_by_path.values())
    if len(tables) == 1:
        return tables[0]
    labels: list[str] = []
    for table in tables:
        labels += find_unknown_labels(table.labels, labels)
    _validate_files(results_by_path, labels)

    offsets = np.cumsum([0, *(len(table.videos) for table in tables[:-1])])
    sources = [
        np.full(len(table), 'model') if table.sources is None else table.sources for table in tables
    ]
    return Results(
        videos=[video for table in tables for video in table.videos],
        labels=labels,
        video_ids=np.concatenate(
            [table.video_ids + offset for table, offset in zip(tables, offsets, strict=True)]
        ),
        label_ids=np.concatenate(
            [to_class_indices(table.labels, labels)[table.label_ids] for table in tables]
        ),
        spans=np.concatenate([table.spans for table in tables]),
        scores=np.concatenate([table.scores for table in tables if table.scores is not None]),
        sources=np.concatenate(sources)
        if any(table.sources is not None for table in tables)
        else None,
        durations={name: value for table in tables for name, value in table.durations.items()},
        recordings={name: value for table in tables for name, value in table.recordings.items()},
        meta={
            key: value
            for key, value in tables[0].meta.items()
            if all(table.meta.get(key) == value for table in tables)
        },
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def _validate_files(results_by_path: Mapping[str, Results], labels: list[str]) -> None:
    paths_by_video: dict[str, str] = {}
    for path, table in results_by_path.items():
        for video in table.videos:
            if (other_path := paths_by_video.setdefault(video, path)) != path:
                raise InputError(
                    f'the video {video!r} is also in {other_path}. Pass each video once.',
                    code='duplicate_video_name',
                    location=path,
                )
        # The count of a class that a model cannot detect is unknown, not zero.
        if table.meta.get('classes') and (missing := find_unknown_labels(labels, table.labels)):
            raise InputError(
                f"its model lacks other files' classes: {format_names(missing)}. Use one model's "
                'results at a time.',
                code='class_mismatch',
                location=path,
            )
