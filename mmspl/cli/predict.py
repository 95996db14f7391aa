"""``mmspl predict``: detect the actions in new videos, tracks or features."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mmspl.cli.config_options import (
    add_config_arguments,
    add_device_argument,
    parse_config_overrides,
)
from mmspl.cli.messages import print_messages
from mmspl.errors import InputError
from mmspl.formatting import format_count

if TYPE_CHECKING:
    from mmspl.fileio.results import Results

_MAX_PRINTED_DETECTIONS = 20  # With more, only their number is printed.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    add_config_arguments(parser, metavar='[config] checkpoint', help='a final.pth from mmspl train')
    parser.add_argument(
        'inputs', nargs='+', metavar='input', help='videos, tracks, features or directories of them'
    )
    parser.add_argument(
        '--out', required=True, help='.json (ActivityNet), .csv, .vtt, .eaf (ELAN) or .boris'
    )
    parser.add_argument('--scores', metavar='DIR', help='also write per-frame scores there, as CSV')
    parser.add_argument('--force', action='store_true', help='let --out replace any file')
    parser.add_argument(
        '--min-score',
        type=float,
        help="score threshold (default: the model's); 0 keeps every detection",
    )
    parser.add_argument(
        '--ignore-distribution',
        action='store_true',
        help='also report detections in recordings that are unlike the training data',
    )
    add_device_argument(parser)
    parser.add_argument(
        '--backbone-checkpoint', metavar='FILE', help="the extractor's weights, if they have moved"
    )
    time_base_group = parser.add_argument_group(
        'time base of tracks and features',
        'Tracks take it from the video beside them, or else need --snippet-fps. Features take it '
        'from their sidecars, or else from training.',
    ).add_mutually_exclusive_group()
    time_base_group.add_argument(
        '--snippet-fps', type=float, metavar='F', help="their videos' frame rate"
    )
    time_base_group.add_argument(
        '--snippet-seconds', type=float, metavar='S', help='their snippet stride'
    )


def run(args: argparse.Namespace) -> None:
    """Write the detections in all readable inputs, then raise the errors of the others."""
    from mmspl.fileio.results import validate_results_path, write_results

    if args.min_score is not None and not 0 <= args.min_score < math.inf:
        raise InputError(
            f'--min-score must be finite and at least 0, not {args.min_score}.',
            code='invalid_value',
            option='min_score',
        )
    validate_results_path(args.out, args.force, [args.config, *args.inputs])

    from tqdm import tqdm

    from mmspl.apis.inference import init_localizer
    from mmspl.apis.predict import predict

    checkpoint, inputs = _split_positional_arguments(args)
    model = init_localizer(
        args.config, checkpoint, args.device, parse_config_overrides(args), args.backbone_checkpoint
    )
    model.input_distribution.is_enabled = not args.ignore_distribution
    time_base = None
    if args.snippet_fps is not None or args.snippet_seconds is not None:
        time_base = model.reader.time_base(args.snippet_fps, args.snippet_seconds)
    with tqdm(unit=' videos', leave=False, disable=None) as bar:

        def update_bar(read_count: int, total_count: int) -> None:
            bar.total = total_count
            bar.update(read_count - bar.n)

        results, errors = predict(model, inputs, args.min_score, time_base, update_bar, args.scores)
    print_messages(results.notes, 'note: ')
    if not results.videos:  # An earlier results file is left as it is.
        raise InputError.from_diagnostics(errors)

    default_threshold = float(model.default_min_score)
    metadata = {'default_min_score': args.min_score or default_threshold}
    output_paths = write_results(args.out, results, metadata)
    threshold = default_threshold if args.min_score is None else args.min_score
    _print_summary(results, threshold, output_paths)
    if errors:
        raise InputError('These inputs were skipped:', code='skipped_inputs', details=errors)


def _split_positional_arguments(args: argparse.Namespace) -> tuple[str | None, list[str]]:
    """Return the checkpoint, if it follows a config, and the inputs."""
    from mmspl.apis.config import CONFIG_SUFFIXES

    if not args.config.endswith(CONFIG_SUFFIXES):
        return None, args.inputs
    checkpoint, *inputs = args.inputs
    if not inputs:
        raise InputError(
            'After the config, pass a checkpoint and then the videos, tracks or feature files.',
            code='missing_argument',
        )
    return checkpoint, inputs


def _print_summary(results: 'Results', threshold: float, output_paths: Sequence[Path]) -> None:
    if len(results) <= _MAX_PRINTED_DETECTIONS:
        for video_name, detections in results.iter_video_segments():
            for (start, end), class_name, score in sorted(detections):
                print(f'{video_name}  {start:8.2f} - {end:8.2f} s  {score:.2f}  {class_name}')
    suffix = ' and others' if len(output_paths) > 1 else ''
    print(
        f'{format_count(len(results), "detection")} scoring {threshold:.2g} or more, in '
        f'{format_count(len(results.videos), "video")}: {output_paths[0]}{suffix}'
    )
