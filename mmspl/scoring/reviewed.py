"""The rule for videos that a table of reviewed intervals does not list.

Such a video may have been reviewed in full, or not at all. Training, testing, scoring and
summaries all use this rule, so that none of them takes unreviewed time for background.
"""

from collections.abc import Sequence

from mmspl.errors import InputError
from mmspl.formatting import format_count, format_names

UNLISTED_VIDEO_POLICIES = ('reviewed', 'skip')


def find_skipped_videos(
    unlisted_names: Sequence[str], unlisted_videos: str | None, notes: list[str]
) -> list[str]:
    """Return the videos to exclude, among those that have no reviewed interval.

    Args:
        unlisted_names: The videos in use that the table of reviewed intervals does not list.
        unlisted_videos: ``'reviewed'`` to use them in full, or ``'skip'`` to exclude them.
        notes: Receives a note on these videos.

    Raises:
        InputError: If there are such videos and ``unlisted_videos`` is None.
    """
    if unlisted_videos not in (None, *UNLISTED_VIDEO_POLICIES):
        raise InputError(
            f"`unlisted_videos` must be 'reviewed' or 'skip', not {unlisted_videos!r}.",
            code='invalid_value',
            option='unlisted_videos',
        )
    if not unlisted_names:
        return []
    count, names = format_count(len(unlisted_names), 'video'), format_names(unlisted_names, 5)
    if unlisted_videos is None:
        raise InputError(
            f'`reviewed` has no interval for {count}: {names}. Add their intervals, or use '
            '`unlisted_videos=reviewed` if every action in them is annotated, or '
            '`unlisted_videos=skip` to exclude them.',
            code='unlisted_video',
            option='unlisted_videos',
        )
    if unlisted_videos == 'skip':
        notes.append(f'Excluded {count} without reviewed intervals: {names}.')
        return list(unlisted_names)
    notes.append(f'Assumed a full review of {count} without reviewed intervals: {names}.')
    return []
