"""The migration of checkpoints from earlier formats."""

from typing import Any

import torch

from mmspl.config_migration import migrate_model_config
from mmspl.models import PointLocalizer, ViterbiDecoder
from mmspl.models.class_priors import ClassPriorEstimator
from mmspl.structures.input_spec import DATA_DESCRIPTION_KEYS

_LABELER_PARAMETERS = ('hidden.weight', 'hidden.bias', 'classifier.weight', 'classifier.bias')


def migrate_checkpoint(checkpoint: dict[str, Any]) -> None:
    """Give a checkpoint today's layout in place. Its ``format_version`` is left as stored."""
    meta = checkpoint['meta']
    model_config = meta['settings']['model']
    has_click_labeler = (model_config.get('labeler') or {}).get('type') == 'ClickLabeler'
    if meta['format_version'] == 1 and has_click_labeler:
        _drop_labeler_weights(checkpoint)
    if meta['format_version'] <= 2:
        _add_class_priors(checkpoint)
        # These formats also stored any `metainfo` of a PointDataset subclass in meta['data'].
        for key in meta['data'].keys() - DATA_DESCRIPTION_KEYS:
            meta.setdefault('dataset_meta', {})[key] = meta['data'].pop(key)
    for key, value in list(checkpoint['state_dict'].items()):
        if key.startswith('input_distribution.') and not value.numel():
            del checkpoint['state_dict'][key]  # A model with a backbone had a width of 0.
    migrate_model_config(model_config)


def restore_stored_decoding(model: PointLocalizer, checkpoint: dict[str, Any]) -> None:
    """Make a model with weights of format 1, which predates Viterbi decoding, predict as it did.

    Args:
        model: A localizer that is about to predict with the checkpoint's weights.
        checkpoint: The migrated checkpoint.
    """
    if checkpoint['meta']['format_version'] == 1 and isinstance(model.decoder, ViterbiDecoder):
        model.decoder = model.decoder.secondary_decoder or model.decoder


def _add_class_priors(checkpoint: dict[str, Any]) -> None:
    """Copy the class priors into the weights; format 2 stored them with the pseudo labels."""
    priors = ClassPriorEstimator(len(checkpoint['meta']['data']['classes'])).state_dict()
    if labels := checkpoint.get('labels'):
        priors.update(
            is_fixed=torch.tensor(True),
            median_lengths=labels['lengths'],
            cooccurrence=labels['together'],
        )
    for name, value in priors.items():
        checkpoint['state_dict'][f'class_priors.{name}'] = value
        if 'ema_state_dict' in checkpoint:
            checkpoint['ema_state_dict'][f'module.class_priors.{name}'] = value


def _drop_labeler_weights(checkpoint: dict[str, Any]) -> None:
    """Remove the weights of format 1's ``ClickLabeler``, on which no prediction depended."""
    weights = checkpoint['state_dict']
    shapes = [weights[f'labeler.{name}'].shape for name in _LABELER_PARAMETERS]
    checkpoint['state_dict'] = {
        key: value for key, value in weights.items() if not key.startswith('labeler.')
    }
    if optimizer := checkpoint.get('optimizer'):
        _drop_optimizer_parameters(optimizer, shapes)


def _drop_optimizer_parameters(optimizer: dict[str, Any], shapes: list[torch.Size]) -> None:
    """Remove the last consecutive parameters with these shapes; the state has no names."""
    state_shapes = {
        index: [value.shape for value in state.values() if hasattr(value, 'shape')]
        for index, state in optimizer['state'].items()
    }
    first_index = max(
        index
        for index in state_shapes
        if all(shape in state_shapes.get(index + offset, ()) for offset, shape in enumerate(shapes))
    )
    dropped_indices = range(first_index, first_index + len(shapes))
    for index in dropped_indices:
        del optimizer['state'][index]
    for group in optimizer['param_groups']:
        group['params'] = [index for index in group['params'] if index not in dropped_indices]
    optimizer['param_groups'] = [group for group in optimizer['param_groups'] if group['params']]
