"""The transforms from a ``SampleInfo`` to the model's input.

A transform between these two must not modify ``features`` in place: they may be a view of the
dataset's cache.
"""

from typing import Any

import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform


@TRANSFORMS.register_module()
class LoadSnippetFeatures(BaseTransform):
    """Load the snippets of a sample from its store."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Replace the keys ``store`` and ``num_snippets`` with ``features``.

        Args:
            results: A ``SampleInfo``.

        Returns:
            The same dict. ``features`` is a (T, D) array, or a lazy ``FeatureVideo`` for a very
            long test video.
        """
        store, length = results.pop('store'), results.pop('num_snippets')
        name, start = results['video_name'], results['first_snippet']
        if results['test_mode']:
            results['features'] = store.read_video(name, length)
        else:
            results['features'] = store.read_snippets(name, start, start + length)
        return results


@TRANSFORMS.register_module()
class PackPointInputs(BaseTransform):
    """Pack a sample in the format that the localizer expects."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Split a sample into its inputs and its metainfo.

        Args:
            results: A dict with ``features``.

        Returns:
            ``inputs``, the features; and ``data_samples``, an ``ActionDataSample`` with every other
            key as metainfo.
        """
        features = results.pop('features')
        sample = ActionDataSample()
        for name, value in results.items():  # `set_metainfo` would deep-copy every value.
            sample.set_field(value, name, field_type='metainfo')
        is_array = hasattr(features, 'dtype')
        return {
            'inputs': torch.as_tensor(features) if is_array else features,
            'data_samples': sample,
        }
