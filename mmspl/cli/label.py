"""The ``mmspl label`` command."""

import argparse
from typing import TYPE_CHECKING

from mmspl.cli.annotation_options import add_annotation_arguments, get_annotation_options
from mmspl.cli.config_options import (
    add_config_arguments,
    add_device_argument,
    load_config_from_args,
)
from mmspl.cli.messages import print_messages
from mmspl.errors import InputError
from mmspl.formatting import format_count

if TYPE_CHECKING:
    from mmspl.apis.detector_export import PseudoLabelExport
    from mmspl.structures import Segments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    add_config_arguments(parser)
    parser.add_argument('checkpoint', help='a final.pth from mmspl train')
    parser.add_argument(
        '--out', required=True, help='the pseudo labels, as ActivityNet ground truth (.json)'
    )
    parser.add_argument('--force', action='store_true', help='allow --out to overwrite a file')
    parser.add_argument(
        '--for',
        dest='detector',
        choices=['actionformer', 'opentad'],
        default='actionformer',
        help='the detector whose subset names to use (default: actionformer)',
    )
    parser.add_argument(
        '--out-subset', metavar='NAME', help="another name for the training videos' subset"
    )
    parser.add_argument(
        '--segments',
        metavar='FILE',
        help='ground truth of the training videos, to report the mean tIoU of the pseudo labels',
    )
    add_device_argument(parser)
    add_annotation_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Export the pseudo labels, and print a summary."""
    from mmspl.fileio.outputs import reject_overwrite, validate_suffix

    # These fail fast, before torch is imported.
    validate_suffix(args.out, '.json')
    input_paths = [path for path in (args.config, args.checkpoint, args.segments) if path]
    reject_overwrite(args.out, args.force, input_paths)
    ground_truth = _read_ground_truth(args)

    from mmspl.scoring import compute_mean_tiou

    export = _export_with_progress_bar(args)
    print_messages(export.notes)
    if ground_truth is not None:
        print_messages(ground_truth.notes)
    _print_subset(export.pseudo_labels, 'pseudo label', export.train_subset, args.out)
    if export.test_segments is not None:
        _print_subset(export.test_segments, 'ground-truth segment', export.test_subset, args.out)
    print(_format_detector_settings(export, args.detector))
    if ground_truth is not None:
        mean_tiou = compute_mean_tiou(export.pseudo_labels, ground_truth)
        print(f'Mean tIoU with the ground truth: {mean_tiou:.1f}%')


def _read_ground_truth(args: argparse.Namespace) -> 'Segments | None':
    from mmspl.fileio.annotations import read_segments

    reader_options = get_annotation_options(args)
    if args.segments:
        # Only the training videos are scored, whichever subset contains them.
        return read_segments(args.segments, {'subset': 'all', **reader_options})
    if reader_options:
        raise InputError(
            'The annotation options apply to --segments. Those of the points are in the config.',
            code='missing_option',
            option='segments',
        )
    return None


def _export_with_progress_bar(args: argparse.Namespace) -> 'PseudoLabelExport':
    from tqdm import tqdm

    from mmspl.apis.detector_export import export_pseudo_labels

    cfg = load_config_from_args(args)
    # With a delay, the bar appears only once it is updated.
    with tqdm(unit=' samples', leave=False, disable=None, delay=0.1) as progress_bar:

        def update_progress_bar(labeled_count: int, total_count: int) -> None:
            progress_bar.total = total_count
            progress_bar.update(labeled_count - progress_bar.n)

        return export_pseudo_labels(
            cfg,
            args.checkpoint,
            args.out,
            detector=args.detector,
            out_subset=args.out_subset,
            device=args.device,
            force=args.force,
            on_progress=update_progress_bar,
        )


def _print_subset(segments: 'Segments', noun: str, subset: str, out: str) -> None:
    video_count = format_count(len(segments.videos), 'video')
    print(f'{format_count(len(segments), noun)} in {video_count}, subset {subset}: {out}')


def _format_detector_settings(export: 'PseudoLabelExport', detector: str) -> str:
    grid, class_count = export.frame_grid, len(export.classes)
    features = export.clip_directory or 'these features'
    if detector == 'actionformer':
        return (
            f'For ActionFormer on {features}: feat_stride: {grid.stride},'
            f' num_frames: {2 * grid.first_center:g}, num_classes: {class_count}'
        )
    return (
        f'For OpenTAD on {features}: feature_stride={grid.stride},'
        f' offset_frames={round(grid.first_center)}, num_classes={class_count}'
    )
