"""``mmspl report``: render a results file as a self-contained HTML page."""

import argparse
from pathlib import Path

from mmspl.cli.messages import render_flags
from mmspl.cli.scoring_options import add_scoring_arguments, get_scoring_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument(
        '--out', type=Path, default='report.html', metavar='FILE', help='default: %(default)s'
    )
    parser.add_argument(
        '--videos',
        type=Path,
        metavar='DIR',
        help='videos to link to; those that browsers cannot play are transcoded',
    )
    parser.add_argument(
        '--validation', type=Path, metavar='FILE', help='show this output of validate'
    )
    add_scoring_arguments(parser, requires_ground_truth=False)


def run(args: argparse.Namespace) -> None:
    """Write the page and print its notes."""
    from mmspl.apis.report import write_report

    notes = write_report(
        args.results,
        args.segments,
        args.out,
        args.videos,
        force=args.force,
        validation=args.validation,
        format_note=render_flags,
        **get_scoring_options(args),
    )
    for note in notes:
        print(render_flags(note))
    print(f'Wrote {args.out}. Open it in a browser.')
