"""The HTML report of a results file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tqdm import tqdm

from mmspl.apis.action_files import attach_validation
from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.directories import find_videos
from mmspl.fileio.names import NameIndex
from mmspl.fileio.outputs import reject_overwrite, validate_suffix, write_text
from mmspl.fileio.results import read_results
from mmspl.formatting import format_count, format_names
from mmspl.scoring.files import score_files
from mmspl.scoring.thresholding import resolve_min_score
from mmspl.visualization.report_page import REPORT_SIGNATURE, render_report

# The directory is hidden, so that video discovery skips the copies.
TRANSCODE_DIRECTORY = '.mmspl_playable'


def write_report(
    results: str | Path,
    segments: str | Path | None = None,
    out: str | Path = 'report.html',
    videos: str | Path | None = None,
    subset: str | None = None,
    force: bool = False,
    *,
    options: Mapping[str, Any] | None = None,
    min_score: float | None = None,
    validation: str | Path | None = None,
    format_note: Callable[[str], str] = str,
    **scoring_options: Any,
) -> list[str]:
    """Write a self-contained HTML page with metrics, error analysis and timelines.

    Args:
        results: A results file.
        segments: An annotation file with ground-truth segments or points. Without it, the page
            has only the time budget and the timelines.
        out: The HTML file to write.
        videos: A directory of videos, which the page links to by relative paths. Those that
            browsers cannot play are transcoded into ``.mmspl_playable`` next to ``out``.
        subset: The subset of ``segments`` to score.
        force: Overwrite ``out`` even if it is not an earlier report.
        options: Other ``ReadOptions`` for ``segments``.
        min_score: The initial score threshold. By default the one that ``results`` records.
        validation: A file of ``validate``, to show in place of the agreement with ``segments``.
        format_note: Applied to each note on the page, such as to render options as flags.
        **scoring_options: Further keyword arguments of ``score_files``.

    Returns:
        Notes on what the page omits.

    Raises:
        InputError: If an input is invalid, or ``out`` would overwrite a user's file.
    """
    out = Path(out)
    validate_suffix(out, '.html', '.htm')
    reject_overwrite(out, force, (results, segments), REPORT_SIGNATURE)
    options = dict(options or {})
    if subset:
        options['subset'] = subset
    if segments is None and (options or any(scoring_options.values())):
        raise InputError(
            'Scoring and annotation options require a ground-truth file.', code='unused_option'
        )

    detections = read_results(results)
    if validation:
        attach_validation(detections, validation)
    min_score = resolve_min_score(detections, min_score)
    scores = None
    video_names, notes = detections.videos, []
    if segments:
        scores = score_files(detections, segments, options, min_score=min_score, **scoring_options)
        video_names, notes = scores.comparison.ground_truth.videos, list(scores.comparison.notes)

    video_urls = {}
    if videos:
        video_paths = _find_video_paths(video_names, Path(videos), notes)
        playable_paths = _ensure_playable_videos(video_paths, out.parent, notes)
        video_urls = {name: _build_url(path, out.parent) for name, path in playable_paths.items()}
    title = Path(results).name
    page = render_report(title, detections, scores, video_urls, min_score, notes, format_note)
    write_text(out, page)
    return notes


def _find_video_paths(names: list[str], directory: Path, notes: list[str]) -> dict[str, Path]:
    """Return the files in ``directory`` by video name, and note the videos without one."""
    available_paths = find_videos(directory)
    matches = NameIndex(available_paths).match_names(names)
    paths = {name: available_paths[match] for name, match in matches.items() if match}
    if not paths:
        raise InputError(
            f'the directory contains none of the videos {format_names(names, 3)}, '
            f'only {format_names(available_paths, 3)}.',
            code='no_matching_videos',
            location=directory,
            option='videos',
        )
    if missing := [name for name in names if name not in paths]:
        missing_count = format_count(len(missing), 'video')
        notes.append(f'No file to play for {missing_count}: {format_names(missing, 3)}.')
    return paths


def _ensure_playable_videos(
    paths: dict[str, Path], page_directory: Path, notes: list[str]
) -> dict[str, Path]:
    """Return a browser-playable file for each readable video, transcoding where necessary."""
    # PyAV is slow to import, and a report without videos does not need it.
    from mmspl.video.transcode import ensure_playable_copy

    report = ValidationReport()
    playable_paths = report.map_names(
        tqdm(paths, unit=' videos', leave=False, disable=None),
        lambda name: ensure_playable_copy(paths[name], page_directory / TRANSCODE_DIRECTORY),
    )
    if report.errors:
        reasons = ' '.join(map(str, report.errors[:3]))
        notes.append(f'Cannot play {format_count(len(report.errors), "video")}: {reasons}')
    if copy_count := sum(path != paths[name] for name, path in playable_paths.items()):
        notes.append(
            f'For {format_count(copy_count, "video")} that browsers cannot play correctly, the '
            f'page uses transcoded copies in the hidden directory {TRANSCODE_DIRECTORY}.'
        )
    return playable_paths


def _build_url(path: Path, page_directory: Path) -> str:
    """Return a relative URL if possible, so that the page can be moved with its videos."""
    try:
        relative_path = Path(os.path.relpath(path, page_directory))
    except ValueError:  # On Windows, there is no relative path to another drive.
        return path.absolute().as_uri()
    return quote(os.fsencode(relative_path.as_posix()))
