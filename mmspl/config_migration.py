"""The migration of stored configs: every retired key and default is handled here.

A model config states its ``config_version``. One without it is from format 1 or 2, in which
``model.decoder`` named the secondary decoder wherever there was a ``ClickLabeler``.
"""

import copy
import functools
import inspect
from collections.abc import Callable, MutableMapping
from typing import Any, TypeVar, cast

from mmspl.errors import InputError

CONFIG_VERSION = 3

Settings = MutableMapping[str, Any]
ConstructorT = TypeVar('ConstructorT', bound=Callable[..., None])

# The class defaults of formats 1 and 2, where they differ from today's.
_RETIRED_DEFAULTS: dict[str, dict[str, float]] = {
    'ClickLabeler': dict(
        cross_fit_gaussians=False,
        max_length_offset=0.0,
        class_regression_anchoring=0.3,
        sub_action_regression_anchoring=0.0,
        sub_action_gaussian_anchoring=0.6,
        max_mined_fraction=0.03,
    ),
    'FeatureMixing': dict(shift=0.4),
    'DenseLabelLoss': dict(balance=0.3),
    'ThresholdDecoder': dict(max_tiou=0.7, sigma=0.0, min_score=0.0),
}
# Format 1 trained its ClickLabeler with the detector.
_RETIRED_LABELER_KEYS = (
    *('channels', 'noise', 'dropout', 'mixing'),
    *('label_weight', 'label_start', 'length_prior', 'sampled_snippets'),
)


def migrate_config(cfg: Any) -> None:
    """Rewrite the retired keys of a whole ``Config`` in place. A second call changes nothing."""
    if isinstance(train_cfg := cfg.get('train_cfg'), dict):
        train_cfg.pop('choose_cut_at', None)
    checkpoint_hook = (cfg.get('default_hooks') or {}).get('checkpoint') or {}
    if _get_type(checkpoint_hook) == 'CheckpointHook':
        checkpoint_hook.pop('seconds', None)  # Inherited from the hook that it replaces.
    if isinstance(model := cfg.get('model'), dict) and model.get('type') == 'PointLocalizer':
        if model.get('config_version') is None:
            _keep_reviewed_time(cfg)
        migrate_model_config(model)


def migrate_model_config(model: Settings) -> None:
    """Rewrite the retired keys of a localizer's config in place. A second call changes nothing."""
    version = model.get('config_version')
    if version not in (None, CONFIG_VERSION):
        raise InputError(
            f'This release reads version {CONFIG_VERSION}, not {version!r}. Upgrade mmspl.',
            code='unsupported_version',
            location='model.config_version',
        )
    has_click_labeler = _get_type(model.get('labeler')) == 'ClickLabeler'
    if has_click_labeler:
        for key in _RETIRED_LABELER_KEYS:
            model['labeler'].pop(key, None)
    if version is None:
        for component in model.values():
            for key, value in _RETIRED_DEFAULTS.get(_get_type(component), {}).items():
                component.setdefault(key, value)
        if has_click_labeler:
            model.setdefault('counting', True)
        model['config_version'] = CONFIG_VERSION
    if 'counting' in model:
        uses_viterbi = bool(model.pop('counting')) and has_click_labeler
        _select_decoder(model['decoder'], uses_viterbi)


def migrate_model_arguments(constructor: ConstructorT) -> ConstructorT:
    """Return a localizer's ``__init__`` that migrates its arguments, under any Runner."""

    @functools.wraps(constructor)
    def call_constructor(self: object, *args: Any, **kwargs: Any) -> None:
        names = list(inspect.signature(constructor).parameters)[1:]
        settings = copy.deepcopy(dict(zip(names, args, strict=False), **kwargs))
        migrate_model_config(settings)
        del settings['config_version']
        constructor(self, **settings)

    return cast(ConstructorT, call_constructor)


def _keep_reviewed_time(cfg: Any) -> None:
    """Make each dataset count a video without reviewed intervals as fully reviewed, as it did."""
    for split in ('train', 'val', 'test'):
        dataset = (cfg.get(f'{split}_dataloader') or {}).get('dataset')
        if not isinstance(dataset, dict):
            continue
        if dataset.get('reviewed'):
            dataset.setdefault('unlisted_videos', 'reviewed')
        if split == 'train':
            accept = dataset.get('accept') or ()
            checks = [accept] if isinstance(accept, str) else accept
            dataset['accept'] = [*checks, 'unannotated_tails']


def _get_type(component: object) -> str:
    return str(component.get('type')) if isinstance(component, dict) else ''


def _select_decoder(decoder: Settings, uses_viterbi: bool) -> None:
    """Wrap a decoder's config in a ViterbiDecoder, or reduce one to its secondary decoder."""
    if uses_viterbi and decoder['type'] != 'ViterbiDecoder':
        decoder.update(type='ViterbiDecoder', secondary_type=decoder['type'])
        if decoder['secondary_type'] == 'ThresholdDecoder':
            del decoder['secondary_type']
    elif not uses_viterbi and decoder['type'] == 'ViterbiDecoder':
        decoder.pop('segment_penalty', None)
        decoder['type'] = decoder.pop('secondary_type', None) or 'ThresholdDecoder'
