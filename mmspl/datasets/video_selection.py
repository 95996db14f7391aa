"""Selection of the videos of a store that a dataset uses."""

from pathlib import Path

from mmspl.errors import ValidationReport
from mmspl.fileio.names import NameIndex
from mmspl.fileio.text import decode_text, read_bytes
from mmspl.formatting import format_count, format_names, format_suggestion
from mmspl.scoring.reviewed import find_skipped_videos

from .annotation_matching import MatchedAnnotations
from .config import ALL_UNANNOTATED, AnnotationConfig
from .paths import resolve_path

_MAX_LISTED_NAMES = 3


def select_videos(
    video_index: NameIndex,
    annotations: MatchedAnnotations,
    config: AnnotationConfig,
    report: ValidationReport,
) -> tuple[list[str], set[str]]:
    """Select the configured videos that are annotated, reviewed or declared as background.

    Args:
        video_index: The names of the store's videos.
        annotations: The dataset's annotations.
        config: The dataset's annotation settings.
        report: Receives errors in the video lists, and a note on unannotated videos.

    Returns:
        The sorted names of the selected videos, and the names of the background videos.
    """
    if config.videos is None:
        candidates = set(video_index.names)
    else:
        candidates = _resolve_video_list('videos', video_index, config, report)
    candidates -= _resolve_video_list('exclude_videos', video_index, config, report)

    actions = annotations.segments or annotations.points
    if actions is None:
        return sorted(candidates), set()

    names_with_actions = actions.find_annotated_videos()
    # A segment file can list a video without segments. For points, `background_videos` must.
    annotated_names = set(actions.rows_by_video if annotations.segments else names_with_actions)
    if config.background_videos == ALL_UNANNOTATED:
        background_names = candidates - annotated_names
    else:
        background_names = _resolve_video_list('background_videos', video_index, config, report)
    for name in sorted(background_names & names_with_actions):
        report.add_error(
            f'The video {name!r} is in `background_videos`, but has annotated actions.',
            code='conflicting_annotations',
            option='background_videos',
        )

    reviewed_names = annotations.reviewed.find_annotated_videos() if annotations.reviewed else set()
    annotated_names |= background_names | reviewed_names
    if annotations.negatives and not config.test_mode:
        annotated_names |= annotations.negatives.find_annotated_videos()
    if config.test_mode and config.videos is not None and not annotations.segments:
        annotated_names |= candidates
    if excluded_names := sorted(candidates - annotated_names):
        report.notes.append(_format_exclusion_note(excluded_names, annotations))

    selected_names = candidates & annotated_names
    if annotations.reviewed:
        unlisted_names = sorted(selected_names - reviewed_names - background_names)
        with report.collect_errors():
            selected_names.difference_update(
                find_skipped_videos(unlisted_names, config.unlisted_videos, report.notes)
            )
    return sorted(selected_names), background_names


def _format_exclusion_note(names: list[str], annotations: MatchedAnnotations) -> str:
    noun = 'segments' if annotations.segments else 'points'
    note = (
        f'Excluded {format_count(len(names), "video")} without {noun}: '
        f'{format_names(names, _MAX_LISTED_NAMES)}.'
    )
    if annotations.reviewed:  # These videos are known to be unreviewed, so not background.
        return note
    return (
        f'{note} To use them as background, pass `background_videos={ALL_UNANNOTATED}` '
        f'(background_videos={ALL_UNANNOTATED!r} in a config).'
    )


def _resolve_video_list(
    option: str, video_index: NameIndex, config: AnnotationConfig, report: ValidationReport
) -> set[str]:
    """Return the store's names of the videos in the config key ``option``, reporting the rest."""
    names = getattr(config, option)
    location = option
    with report.collect_errors():
        if isinstance(names, str | Path):
            location = str(resolve_path(names, config.data_root))
            lines = decode_text(read_bytes(location), location).splitlines()
            names = [line.strip() for line in lines if line.strip()]
        matches = report.map_names(map(str, names), video_index.find_name)
        missing_names = [name for name, match in matches.items() if not match]
        report.has_missing_input |= bool(missing_names)
        for message in _format_missing_videos(missing_names, len(names), video_index):
            report.add_error(message, code='unknown_video', location=location, option=option)
        return set(filter(None, matches.values()))
    return set()


def _format_missing_videos(names: list[str], total_count: int, video_index: NameIndex) -> list[str]:
    if len(names) > _MAX_LISTED_NAMES:
        listed_names = format_names(names, _MAX_LISTED_NAMES)
        return [f'{len(names)} of {total_count} videos have no features: {listed_names}.']
    return [
        f'the video {name!r} has no features.{format_suggestion(name, video_index.names)}'
        for name in names
    ]
