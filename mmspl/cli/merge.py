"""``mmspl merge``: override a model's detections with annotations."""

import argparse
from collections import Counter
from pathlib import Path

from mmspl.cli.annotation_options import get_annotation_options
from mmspl.cli.messages import render_flags
from mmspl.cli.scoring_options import add_results_arguments, add_unlisted_videos_argument
from mmspl.formatting import TableRow, format_count, format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument('results', metavar='RESULTS', type=Path, help="a model's detections")
    parser.add_argument(
        '--annotations',
        required=True,
        nargs='+',
        type=Path,
        metavar='FILE',
        help='points, segments and negatives, in any format',
    )
    parser.add_argument(
        '--reviewed',
        type=Path,
        metavar='FILE',
        help='intervals in which every action is annotated (default: each annotated video)',
    )
    add_unlisted_videos_argument(parser)
    parser.add_argument(
        '--some-clicks', action='store_true', help='partial annotation: no time is reviewed'
    )
    parser.add_argument(
        '--out', required=True, type=Path, metavar='FINAL', help='.json, .csv, .vtt, .eaf or .boris'
    )
    add_results_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Write the merged results, and print the row count of each class and source."""
    from mmspl.apis.merge import merge
    from mmspl.fileio.results.results import SOURCES

    merged = merge(
        args.results,
        args.annotations,
        args.out,
        reviewed=args.reviewed,
        unlisted_videos=args.unlisted_videos,
        some_clicks=args.some_clicks,
        min_score=args.min_score,
        options=get_annotation_options(args),
        force=args.force,
    )
    assert merged.sources is not None
    counts = Counter(zip(merged.label_ids.tolist(), merged.sources.tolist(), strict=True))
    rows: list[TableRow] = [['class', *SOURCES]]
    for index, label in enumerate(merged.labels):
        rows.append([label, *(counts[index, source] for source in SOURCES)])
    print(format_table(rows), end='\n\n')
    for note in merged.notes:
        print(render_flags(note))
    video_count = format_count(len(merged.videos), 'video')
    print(f'Wrote {format_count(len(merged), "action")} in {video_count}: {args.out}')
