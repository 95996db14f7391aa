"""The agreement of a model, or of a second rater, with annotations."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmspl.apis.action_files import (
    add_durations,
    read_all_annotations,
    read_reviewed_time,
    select_labels,
)
from mmspl.errors import InputError
from mmspl.fileio.annotations import Paths, ReadOptions, read_points
from mmspl.fileio.directories import to_path_list
from mmspl.fileio.outputs import reject_overwrite, validate_suffix
from mmspl.fileio.results import Results, is_results_file, read_results
from mmspl.fileio.results.agreement import AGREEMENT_SIGNATURE, Agreement, write_agreement
from mmspl.fileio.results.provenance import find_training_videos, get_provenance, hash_checkpoint
from mmspl.formatting import format_count, format_names
from mmspl.scoring.agreement import compute_agreement
from mmspl.visualization.agreement_plot import plot_agreement
from mmspl.visualization.figure_files import save_figure, validate_figure_path


def validate(
    source: str | Path,
    annotations: Paths,
    out: str | Path | None = None,
    *,
    figure: str | Path | None = None,
    reviewed: Paths | None = None,
    unlisted_videos: str | None = None,
    accept_overlap: bool = False,
    min_score: float | None = None,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Agreement:
    """Compare each class's count, duration and latency with annotations, recording by recording.

    Args:
        source: A cross-validated checkpoint, whose out-of-fold detections are compared; a results
            file; or a second rater's annotations.
        annotations: The reference: points, segments or both.
        out: A JSON file to write, which ``summarize`` and ``write_report`` accept.
        figure: An SVG, PDF or PNG file for the scatter plots.
        reviewed: A file of the intervals in which every action is annotated. By default each
            annotated video is reviewed in full.
        unlisted_videos: ``reviewed`` or ``skip``, for annotated videos that ``reviewed`` lacks.
        accept_overlap: Also compare the videos that have the name of a training video.
        min_score: The score threshold. By default the one that ``source`` records.
        options: ``ReadOptions`` for all annotation files.
        force: Overwrite files that are not earlier output.

    Returns:
        The paired values, their statistics and the verdicts.

    Raises:
        InputError: If an input is invalid, or an output would overwrite a user's file.
    """
    inputs = [source, *to_path_list(annotations), *to_path_list(reviewed or [])]
    if out is not None:
        validate_suffix(out, '.json')
        reject_overwrite(out, force, inputs, AGREEMENT_SIGNATURE)
    if figure is not None:
        validate_figure_path(figure, force)
    read_options = ReadOptions.from_config(options)
    detections, description = _read_source(Path(source), read_options)
    points = read_all_annotations(annotations, read_options, detections)
    detections.durations = points.durations | detections.durations
    add_durations(detections, read_options)
    notes = list(points.notes)
    intervals, videos = read_reviewed_time(
        reviewed, unlisted_videos, read_options, points, detections, notes
    )
    if not accept_overlap:
        videos = _remove_training_videos(videos, detections, notes)

    agreement = compute_agreement(detections, points, intervals, min_score, videos)
    agreement.description = description
    agreement.checkpoint_sha256 = get_provenance(detections).checkpoint_sha256
    agreement.notes[:0] = notes
    if out is not None:
        write_agreement(out, agreement)
    if figure is not None:
        save_figure(plot_agreement(agreement), figure)
    return agreement


def _remove_training_videos(videos: list[str], detections: Results, notes: list[str]) -> list[str]:
    """Return the videos that the model did not train on, since agreement on others is inflated."""
    training_videos = find_training_videos(detections).intersection(videos)
    if not training_videos:
        return videos
    names = format_names(sorted(training_videos), 3)
    held_out = [video for video in videos if video not in training_videos]
    if set(detections.videos).isdisjoint(held_out):
        raise InputError(
            f'The model trained on every annotated video ({names}). Validate its checkpoint '
            'instead, or use `accept_overlap` if these are other recordings with the same names.',
            code='overlap',
            option='accept_overlap',
        )
    notes.append(f'Excluded {format_count(len(training_videos), "training video")}: {names}.')
    return held_out


def _read_source(path: Path, options: ReadOptions) -> tuple[Results, str]:
    """Return the events under test, and a noun phrase for them."""
    if path.suffix == '.pth':
        return select_labels(_read_out_of_fold_detections(path), options), 'out-of-fold detections'
    if is_results_file(path, options.encoding):
        return select_labels(read_results(path, options.encoding), options), 'detections'
    events = read_points(path, replace(options, intervals=options.intervals or 'keep'))
    events = events.split_negatives()[0]
    fields = {name: value for name, value in vars(events).items() if name not in ('times', 'spans')}
    return Results(**fields, spans=events.extents), "second rater's annotations"


def _read_out_of_fold_detections(checkpoint: Path) -> Results:
    # Deferred: it imports torch, which no other source needs.
    from mmspl.engine.checkpoints import read_cross_validation

    cross_validation = read_cross_validation(checkpoint)
    if cross_validation is None:
        raise InputError(
            'this model was trained without cross-validation. Validate its results on recordings '
            'that it did not train on.',
            code='missing_cross_validation',
            location=checkpoint,
        )
    detections = cross_validation.detections
    detections.meta['provenance'] = {'checkpoint_sha256': hash_checkpoint(checkpoint)}
    return detections
