"""The flags that configure a video extractor, for ``extract``, ``init`` and ``annotate``."""

import argparse
from contextlib import suppress
from typing import Any

from mmspl.errors import InputError

# The keyword arguments of `add_argument` for each parameter of `make_extractor`.
_ARGUMENTS: dict[str, dict[str, Any]] = {
    'backbone': dict(
        metavar='NAME|CONFIG',
        help='default: appearance+motion. motion needs no download. As NAME or NAME+motion: '
        "appearance, resnet18, slowonly, i3d, tsn, videomae, a name in MMAction2's model zoo, or a "
        "recognizer's config file",
    ),
    'checkpoint': dict(
        metavar='FILE', help="the backbone's weights, a file or URL (default: the model zoo's)"
    ),
    'snippet_seconds': dict(
        type=float,
        metavar='S',
        help='snippet stride (default: 0.125; 0.5 for a video network without motion)',
    ),
    'clip_seconds': dict(type=float, metavar='S', help="duration of a snippet's clip"),
    'clip_frames': dict(type=int, metavar='N', help='frames in a clip'),
    'size': dict(metavar='N|WxH', help='pixels to which the frame or region is resized'),
    'region': dict(
        type=float,
        nargs=4,
        metavar=('LEFT', 'TOP', 'RIGHT', 'BOTTOM'),
        help='crop, in fractions of the frame (default: the frame without letterbox bars)',
    ),
    'random_weights': dict(action='store_true', help='use an untrained backbone, for smoke tests'),
    'device': dict(help='cpu, cuda, cuda:1 ... (default: a GPU if there is one)'),
    'precision': dict(
        choices=('auto', 'fp32', 'bf16'), help='default: bf16 where it is known to be correct'
    ),
}


def add_extractor_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the extractor's flags, except those that the parser already has."""
    group = parser.add_argument_group('feature extraction')
    for name, settings in _ARGUMENTS.items():
        with suppress(argparse.ArgumentError):
            group.add_argument(f'--{name.replace("_", "-")}', default=None, **settings)


def parse_extractor_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were passed, as keyword arguments of ``make_extractor``."""
    options = {name: getattr(args, name) for name in _ARGUMENTS if getattr(args, name) is not None}
    if 'size' in options:
        options['size'] = _parse_size(options['size'])
    return options


def _parse_size(text: str) -> list[int]:
    sides = text.lower().split('x')
    if len(sides) > 2 or not all(side.strip().isdecimal() for side in sides):
        raise InputError(
            f'--size must be a number of pixels, or two as in 320x180, not {text}.',
            code='invalid_value',
            option='size',
        )
    return [int(side) for side in sides]
