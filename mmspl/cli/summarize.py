"""``mmspl summarize``: tabulate the count, duration and latency of each class in each video."""

import argparse
from pathlib import Path

from mmspl.cli.annotation_options import get_annotation_options
from mmspl.cli.messages import render_flags
from mmspl.cli.scoring_options import (
    add_results_arguments,
    add_study_argument,
    add_unlisted_videos_argument,
    parse_finite_float,
)
from mmspl.formatting import format_count, format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument(
        'source',
        metavar='RESULTS',
        nargs='+',
        type=Path,
        help='results files, or annotations in any format',
    )
    parser.add_argument(
        '--out', required=True, type=Path, metavar='FILE', help='the .csv file to write'
    )
    parser.add_argument(
        '--bin-seconds',
        type=parse_finite_float,
        metavar='S',
        help='divide each video into bins of this length',
    )
    parser.add_argument(
        '--reviewed', type=Path, metavar='FILE', help='count only inside these intervals'
    )
    add_unlisted_videos_argument(parser)
    add_study_argument(parser)
    parser.add_argument(
        '--validation', type=Path, metavar='FILE', help='mark measures by this output of validate'
    )
    add_results_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Write the table, and print the totals per class and the notes."""
    from mmspl.apis.summarize import summarize

    budget = summarize(
        args.source,
        args.out,
        bin_seconds=args.bin_seconds,
        reviewed=args.reviewed,
        unlisted_videos=args.unlisted_videos,
        study=args.study,
        validation=args.validation,
        min_score=args.min_score,
        options=get_annotation_options(args),
        force=args.force,
    )
    print(format_table(budget.compute_class_totals()), end='\n\n')
    for note in budget.notes:
        print(render_flags(note))
    row_count = format_count(len(budget.video_ids), 'row')
    print(f'Wrote {row_count} for {format_count(len(budget.videos), "video")}: {args.out}')
