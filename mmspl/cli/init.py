"""``mmspl init``: write a config for point annotations and features, videos or pose tracks."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmspl.apis.recipes import DEFAULT_RECIPE, RECIPES
from mmspl.cli.annotation_options import (
    add_annotation_arguments,
    get_annotation_options,
    parse_number_or_file,
)
from mmspl.cli.extractor_options import add_extractor_arguments, parse_extractor_options
from mmspl.cli.scoring_options import add_unlisted_videos_argument
from mmspl.errors import InputError

if TYPE_CHECKING:
    from mmspl.apis.init import InitListener, InitOptions, InputSource

# Reader options that describe the videos or the labels, and so also apply to the test files.
_SHARED_READ_OPTIONS = (
    'fps',
    'unit',
    'first_frame',
    'labels',
    'rename_videos',
    'rename_labels',
    'ignore_folders',
    'single_label',
    'durations',
    'encoding',
)
# Flags that are passed to `PointDataset` unchanged.
_DATASET_OPTIONS = (
    'key',
    'streams',
    'layout',
    'pool',
    'classes',
    'accept',
    'some_clicks',
    'together',
    'unlisted_videos',
    'study',
)
# Flags that apply only to some kinds of input.
_INPUT_KINDS_BY_OPTION: dict[str, tuple[str, ...]] = {
    'val_features': ('features',),
    'snippet_frames': ('features',),
    'window': ('features',),
    'offset': ('features',),
    'layout': ('features',),
    'snippet_fps': ('features', 'tracks'),
    'val_videos': ('videos',),
    'val_tracks': ('tracks',),
}
# Flags that can be combined with --project.
_PROJECT_OPTIONS = (
    'holdout',
    'recipe',
    'force',
    'classes',
    'accept',
    'some_clicks',
    'together',
    'study',
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    _add_input_arguments(parser)
    _add_training_arguments(parser)
    _add_test_set_arguments(parser)
    _add_time_base_arguments(parser)
    _add_feature_file_arguments(parser)
    add_annotation_arguments(parser)
    add_extractor_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Write the config, and print the summary of its data."""
    from mmspl.cli.extraction_progress import ExtractionProgressBar
    from mmspl.cli.init_output import PrintingInitListener

    with ExtractionProgressBar() as progress_bar:
        listener = PrintingInitListener(progress_bar)
        if args.project:
            config_path = _init_from_project(args, listener)
        else:
            config_path = _init_from_points(args, listener)
    print(f'\nWrote {config_path}. Next: mmspl train {shlex.quote(str(config_path))}')


def _add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--features', nargs='+', metavar='DIR', help='feature files, or where to store new ones')
    add('--videos', nargs='+', metavar='DIR', help='video files to extract features from')
    add('--tracks', nargs='+', metavar='DIR', help='DeepLabCut or SLEAP files')
    add('--points', nargs='+', metavar='FILE', help='point annotations: files or a directory')
    add('--project', metavar='DIR', help='or a project of `mmspl annotate`, with its --videos')
    add('--out', metavar='CONFIG.py', required=True, help='the config to write')
    add('--force', action='store_true', help='overwrite an existing config')


def _add_training_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--recipe', choices=RECIPES, default=DEFAULT_RECIPE, help='default: %(default)s')
    add('--reviewed', metavar='FILE', help='the reviewed intervals; other time is not used')
    add_unlisted_videos_argument(parser)
    add(
        '--background',
        dest='background_videos',
        nargs='+',
        metavar='VIDEO',
        help='videos that contain no action, or "unclicked" for all videos without points',
    )
    add('--study', metavar='FILE', help='a study sheet: no split separates the videos of an animal')
    add('--classes', nargs='+', metavar='NAME', help='the classes in order (default: the labels)')
    add(
        '--some-clicks',
        action='store_true',
        default=None,
        help='partial annotation: only some action instances have a point',
    )
    add(
        '--together',
        nargs='+',
        action='append',
        metavar='CLASS',
        help='two or more classes that can co-occur (repeatable)',
    )
    add(
        '--accept',
        nargs='+',
        action='extend',
        metavar='CHECK',
        help="turn off a heuristic check's errors and exclusions",
    )


def _add_test_set_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        'test set', 'Optional: training does not need one.'
    ).add_argument
    add('--holdout', type=float, metavar='F', help='test on this fraction of the annotated videos')
    add('--val-features', nargs='+', metavar='DIR', help='its feature files')
    add('--val-videos', nargs='+', metavar='DIR', help='its video files')
    add('--val-tracks', nargs='+', metavar='DIR', help='its track files')
    add('--val-segments', nargs='+', metavar='FILE', help='its ground-truth segments')
    add('--val-points', nargs='+', metavar='FILE', help='its point annotations')
    add('--val-reviewed', metavar='FILE', help='its reviewed intervals')
    add('--val-subset', metavar='NAME', help='the subset to read from these files')
    add('--val-unit', metavar='UNIT', help='their time unit, if it differs from --unit')


def _add_time_base_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('time base', 'Not needed for features from `mmspl extract`.')
    add = group.add_argument
    add('--snippet-seconds', type=_parse_positive_number, metavar='S', help='the stride in seconds')
    add(
        '--snippet-frames',
        type=_parse_positive_number,
        metavar='N',
        help='the stride in frames; needs --snippet-fps',
    )
    add(
        '--snippet-fps',
        type=parse_number_or_file,
        metavar='RATE|FILE',
        help='the frame rate of the features or tracks, or a JSON file with one for each video',
    )
    add(
        '--window',
        type=_parse_positive_number,
        help="the length of a snippet's input, in the stride's unit (default: the stride)",
    )
    add('--offset', type=float, help='the start of the first window, in the same unit (default: 0)')


def _add_feature_file_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group('feature files').add_argument
    add('--key', nargs='+', metavar='NAME', help='the array to read; several are read as streams')
    add('--streams', nargs='+', metavar='NAME', help='NAME/v.npy or v_NAME.npy (default: rgb flow)')
    add('--layout', choices=('TD', 'DT'), help='time is the first axis (TD) or the second (DT)')
    add('--pool', type=int, metavar='N', help='average every N snippets, for per-frame features')


def _parse_positive_number(text: str) -> float:
    from mmspl.fileio.per_video import parse_positive_number

    number = parse_positive_number(text)
    if number is None:
        raise argparse.ArgumentTypeError(f'{text!r} is not a positive number')
    return number


def _format_flag(option: str) -> str:
    return '--' + option.replace('_', '-')


def _init_from_project(args: argparse.Namespace, listener: 'InitListener') -> Path:
    from mmspl.annotate.project_config import init_config_from_project

    parser = argparse.ArgumentParser()
    add_arguments(parser)
    defaults = vars(parser.parse_args(['--out', args.out]))
    passed_options = {name for name, default in defaults.items() if getattr(args, name) != default}
    unsupported_options = passed_options - {'project', 'videos', *_PROJECT_OPTIONS}
    if unsupported_options or len(args.videos or ()) != 1:
        raise InputError(
            '--project needs one --videos DIR, and can be combined only with '
            f'{", ".join(map(_format_flag, _PROJECT_OPTIONS))}.',
            code='conflicting_options',
            option='project',
        )
    options = {name: getattr(args, name) for name in _PROJECT_OPTIONS}
    return init_config_from_project(
        args.out, Path(args.videos[0]), Path(args.project), listener=listener, **options
    )


def _init_from_points(args: argparse.Namespace, listener: 'InitListener') -> Path:
    from mmspl.apis.init import create_config

    if not args.points:
        raise InputError(
            'Pass the annotations with --points FILE or --project DIR.',
            code='missing_option',
            option='points',
        )
    extractor_options = parse_extractor_options(args)
    input_kind = _get_input_kind(args)
    _reject_inapplicable_options(args, input_kind, extractor_options)
    time_base = _parse_time_base(args) if input_kind == 'features' else None
    source = _build_source(args, input_kind, extractor_options)
    return create_config(args.out, source, _build_options(args, time_base), listener)


def _get_input_kind(args: argparse.Namespace) -> str:
    """Return ``'tracks'``, ``'videos'`` or ``'features'``; --features may name an output."""
    kinds = [kind for kind in ('tracks', 'videos', 'features') if getattr(args, kind)]
    if not kinds or (args.tracks and args.videos):
        raise InputError(
            'Pass one of --features DIR, --videos DIR and --tracks DIR.',
            code='conflicting_options' if kinds else 'missing_option',
        )
    return kinds[0]


def _reject_inapplicable_options(
    args: argparse.Namespace, input_kind: str, extractor_options: dict[str, Any]
) -> None:
    video_options = {name: ('videos',) for name in extractor_options if name != 'snippet_seconds'}
    for option, input_kinds in (_INPUT_KINDS_BY_OPTION | video_options).items():
        if input_kind not in input_kinds and getattr(args, option):
            raise InputError(
                f'{_format_flag(option)} applies only to a config created from '
                f'{" or ".join(map(_format_flag, input_kinds))}.',
                code='unused_option',
                option=option,
            )


def _build_source(
    args: argparse.Namespace, input_kind: str, extractor_options: dict[str, Any]
) -> 'InputSource':
    from mmspl.apis.init import FeatureInputs, TrackInputs, VideoInputs

    feature_directory = args.features[0] if args.features else None
    if input_kind == 'videos':
        return VideoInputs(args.videos, args.val_videos, feature_directory, extractor_options)
    if input_kind == 'tracks':
        return TrackInputs(
            args.tracks, args.snippet_fps, args.val_tracks, feature_directory, args.snippet_seconds
        )
    return FeatureInputs(args.features, args.val_features)


def _build_options(args: argparse.Namespace, time_base: dict[str, Any] | None) -> 'InitOptions':
    from mmspl.apis.init import InitOptions
    from mmspl.datasets.config import ALL_UNANNOTATED

    point_options, val_options = _get_read_options(args)
    background_videos = args.background_videos
    if background_videos == [ALL_UNANNOTATED]:
        background_videos = ALL_UNANNOTATED
    return InitOptions(
        points=args.points,
        reviewed=args.reviewed,
        point_options=point_options,
        val_segments=args.val_segments,
        val_points=args.val_points,
        val_reviewed=args.val_reviewed,
        val_options=val_options,
        holdout=args.holdout,
        recipe=args.recipe,
        force=args.force,
        dataset_settings={
            **{name: getattr(args, name) for name in _DATASET_OPTIONS},
            'durations': point_options.get('durations'),
            'background_videos': background_videos,
            'time_base': time_base,
        },
    )


def _parse_time_base(args: argparse.Namespace) -> dict[str, Any] | None:
    """Return the ``time_base`` of precomputed features, or None if no flag sets it."""
    if args.snippet_seconds and (args.snippet_frames or args.snippet_fps):
        raise InputError(
            'Pass either --snippet-seconds, or --snippet-frames with --snippet-fps.',
            code='conflicting_options',
            option='snippet_seconds',
        )
    if bool(args.snippet_frames) != bool(args.snippet_fps):
        raise InputError(
            '--snippet-frames and --snippet-fps require each other. The rate is the one at which '
            "the features were extracted, which may differ from the video's.",
            code='missing_option',
            option='snippet_fps' if args.snippet_frames else 'snippet_frames',
        )
    stride = args.snippet_seconds or args.snippet_frames
    if not stride and (args.window or args.offset):
        raise InputError(
            '--window and --offset need --snippet-seconds or --snippet-frames.',
            code='missing_option',
            option='snippet_seconds',
        )
    time_base = {
        'stride': stride,
        'window': args.window,
        'offset': args.offset,
        'fps': args.snippet_fps,
    }
    return {name: value for name, value in time_base.items() if value} or None


def _get_read_options(args: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the reader options of the training annotations, and those of the test set's."""
    from mmspl.fileio.annotations import read_subsets

    options = get_annotation_options(args)
    if args.val_points and not args.val_segments:  # Both splits have the same kind of file.
        val_options = {name: value for name, value in options.items() if name != 'subset'}
    else:
        val_options = {
            name: value for name, value in options.items() if name in _SHARED_READ_OPTIONS
        }
    has_test_set = args.val_segments or args.val_points
    # If the training files have no subsets, --subset must refer to the test files.
    if 'subset' in options and has_test_set and not read_subsets(args.points, options):
        val_options['subset'] = options.pop('subset')
    if args.val_subset:
        val_options['subset'] = args.val_subset
    if args.val_unit:
        val_options['unit'] = args.val_unit
    return options, val_options
