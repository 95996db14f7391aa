"""``mmspl annotate``: a local page to annotate videos, train a model and export its results."""

import argparse
import contextvars
from pathlib import Path

from mmspl.cli.annotation_options import add_annotation_arguments, get_annotation_options
from mmspl.cli.extractor_options import add_extractor_arguments, parse_extractor_options
from mmspl.cli.messages import print_messages, render_flags
from mmspl.errors import InputError, MissingInputError
from mmspl.formatting import format_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument(
        'videos', metavar='VIDEOS', type=Path, help='a directory of videos, which is not modified'
    )
    parser.add_argument(
        '--project', metavar='DIR', type=Path, help='the project directory (default: VIDEOS_mmspl)'
    )
    parser.add_argument(
        '--tracks', metavar='DIR', type=Path, help='train on DeepLabCut or SLEAP pose tracks'
    )
    parser.add_argument(
        '--port', metavar='N', type=int, help="default: the project's last port, or any free one"
    )
    parser.add_argument('--no-browser', action='store_true', help='only print the URL')
    parser.add_argument(
        '--import',
        dest='import_paths',
        nargs='+',
        metavar='FILE',
        help='add the annotations in these files',
    )
    parser.add_argument(
        '--partly-watched',
        action='store_true',
        help='do not mark the videos of imported annotations as reviewed',
    )
    add_annotation_arguments(parser)
    add_extractor_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Open the project, import any annotations, and serve the page until Ctrl+C."""
    from mmspl.annotate.importing import plan_import
    from mmspl.annotate.project_settings import Settings
    from mmspl.annotate.server import serve_page
    from mmspl.annotate.session import open_session

    annotation_options = get_annotation_options(args)
    extractor_options = parse_extractor_options(args)
    if (annotation_options or args.partly_watched) and not args.import_paths:
        raise InputError(
            '--partly-watched and the annotation options require --import.',
            code='missing_option',
            option='import',
        )
    track_directory = _resolve_track_directory(args.tracks)
    if track_directory and extractor_options.keys() - {'snippet_seconds'}:
        raise InputError(
            '--tracks accepts no feature extraction option except --snippet-seconds.',
            code='conflicting_options',
            option='tracks',
        )

    # Flags are looked up in this thread's context, which the server's threads do not inherit.
    context = contextvars.copy_context()

    def format_error(error: object) -> str:
        return context.copy().run(render_flags, error)

    def print_address(url: str) -> None:
        print(f'Project: {session.paths.root}\nOpen {url}\nPress Ctrl+C to stop.', flush=True)

    settings = Settings(extractor_options, track_directory)
    with open_session(args.videos, args.project, settings) as session:
        print_messages(session.project.notices, 'Warning: ')
        if args.import_paths:
            edit, notes = plan_import(
                args.import_paths,
                annotation_options,
                session.project,
                session.catalog,
                mark_reviewed=not args.partly_watched,
            )
            session.project.apply_edit(edit)
            print(f'Imported {format_count(len(edit.points.add), "new annotation")}.')
            print_messages(notes)
        serve_page(session, print_address, args.port, not args.no_browser, format_error)


def _resolve_track_directory(path: Path | None) -> str | None:
    if path is None:
        return None
    absolute_path = path.expanduser().resolve()
    if not absolute_path.exists():
        raise MissingInputError(
            'No such file or directory.', code='missing_file', location=path, option='tracks'
        )
    return str(absolute_path)
