"""``mmspl points``: sample point annotations from ground-truth segments."""

import argparse

from mmspl.cli.annotation_options import add_annotation_arguments, get_annotation_options
from mmspl.cli.messages import print_messages
from mmspl.formatting import format_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument(
        'segments', help='a file or directory of segments, in any annotation format'
    )
    parser.add_argument(
        '--mode',
        choices=('uniform', 'gaussian', 'center'),
        default='uniform',
        help='distribution of a point within its segment (default: uniform)',
    )
    parser.add_argument('--seed', type=int, default=0, help='random seed (default: 0)')
    parser.add_argument(
        '--out', default='points.csv', help='output .csv or .tsv file (default: points.csv)'
    )
    parser.add_argument('--force', action='store_true', help='overwrite the output file')
    add_annotation_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Write one point per segment, and print a summary."""
    from mmspl.fileio.annotations import read_segments, read_subsets
    from mmspl.fileio.annotations.point_sampling import sample_points, write_point_table
    from mmspl.fileio.outputs import reject_overwrite, validate_suffix

    reject_overwrite(args.out, args.force, [args.segments])
    validate_suffix(args.out, '.csv', '.tsv', '.txt')
    options = {'subset': 'all', **get_annotation_options(args)}
    points = sample_points(read_segments(args.segments, options), args.mode, args.seed)

    # A subset column prevents test videos from leaking into training.
    subsets = read_subsets(args.segments, options) if options['subset'].lower() == 'all' else {}
    has_several_subsets = len(set(subsets.values())) > 1
    write_point_table(args.out, points, subsets if has_several_subsets else None)

    print_messages(points.notes)
    video_count = len(set(points.video_ids.tolist()))
    print(
        f'Wrote {format_count(len(points), "point")} in {format_count(video_count, "video")} '
        f'to {args.out}.'
    )
    if empty_count := len(points.videos) - video_count:
        print(f'No points in {format_count(empty_count, "video")} without segments.')
    if has_several_subsets:
        print('The file has several subsets. Select one with --subset when you read it.')
