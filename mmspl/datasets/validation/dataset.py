"""The sequence of checks on one loaded dataset."""

from collections.abc import Callable

from mmspl.errors import Diagnostic, ValidationReport

from ..annotation_loader import LoadedVideos
from ..config import AnnotationConfig
from ..store import Store
from .annotations import (
    validate_labels,
    validate_negative_conflicts,
    validate_reviewed_coverage,
    validate_video_names,
)
from .classes import validate_classes
from .time_base import (
    find_early_events,
    find_events_outside_videos,
    validate_durations,
    validate_event_times,
)

# Loads the videos of the same files without `videos` and `exclude_videos`, into a separate store.
UndividedLoader = Callable[[], tuple[LoadedVideos, Store]]


def validate_videos(
    loaded: LoadedVideos,
    store: Store,
    config: AnnotationConfig,
    report: ValidationReport,
    load_undivided: UndividedLoader,
) -> None:
    """Run every check on one dataset that does not read feature values.

    Args:
        loaded: The result of ``load_videos``.
        store: The source of the inputs.
        config: The dataset's annotation settings.
        report: Receives errors and warnings. It already has those of loading.
        load_undivided: Called only if the events of a selection of videos end early.
    """
    videos, annotations = loaded.videos, loaded.annotations
    validate_video_names(annotations, store, config, report)
    validate_durations(videos, store, config.missing_tail, report)
    if annotations.reviewed:
        report.errors += find_events_outside_videos(videos, annotations.reviewed, report.accept)
    for actions in annotations.iter_actions():
        validate_labels(actions, loaded.selected_names, loaded.classes, report)
        validate_event_times(videos, actions, store, report)
    _validate_early_events(loaded, store, load_undivided if config.selects_videos else None, report)

    points, negatives = loaded.retained.points, annotations.negatives
    if points:
        validate_reviewed_coverage(videos, points, report)
    if points and negatives and not config.test_mode:
        validate_labels(negatives, loaded.selected_names, loaded.classes, report)
        report.errors += find_events_outside_videos(videos, negatives, report.accept)
        validate_reviewed_coverage(videos, negatives, report)
        validate_negative_conflicts(videos, negatives, points, report)

    if report.errors:  # The remaining checks would only report their consequences.
        return
    if config.test_mode:
        if not videos:
            report.add_error('The test set has no video.', code='empty_dataset')
    elif any(video.point_annotations.point_count for video in videos):
        validate_classes(videos, loaded.classes, config.classes is not None, report)
    else:
        report.add_error('The training set has no video with a point.', code='empty_dataset')


def _validate_early_events(
    loaded: LoadedVideos,
    store: Store,
    load_undivided: UndividedLoader | None,
    report: ValidationReport,
) -> None:
    """Report events that end early, unless that is a coincidence of the selection of videos."""
    for index, actions in enumerate(loaded.annotations.iter_actions()):
        finding = find_early_events(loaded.videos, actions, store)
        if finding and load_undivided and not finding.suggests_wrong_unit:
            undivided, undivided_store = load_undivided()
            all_actions = list(undivided.annotations.iter_actions())[index]
            if undivided.videos:
                finding = find_early_events(undivided.videos, all_actions, undivided_store)
        if finding and finding.is_warning:
            report.warnings.append(finding.message)
        elif finding:
            diagnostic = Diagnostic(finding.message, 'early_events')
            report.add_heuristic_errors('early_events', [diagnostic])
