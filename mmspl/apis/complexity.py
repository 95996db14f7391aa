"""The parameter count and the arithmetic cost of a config's model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmspl.apis.config import ConfigSource, load_config, translate_config_errors

# isort: split
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample

from mmspl.errors import InputError, validate_count
from mmspl.structures import TimeBase

MAX_SNIPPET_COUNT = 100_000


class ModelComplexity(NamedTuple):
    """The size of a model, and the cost of predicting one video.

    Attributes:
        parameter_counts: The number of parameters of each top-level module that has any.
        flop_count: The multiply-accumulates of convolutions and matrix products. MMAction2 also
            counts each as one FLOP.
        input_shape: The (T, D) shape of the features for which they are counted.
    """

    parameter_counts: dict[str, int]
    flop_count: int
    input_shape: tuple[int, int]


def compute_model_complexity(
    config: ConfigSource, snippet_count: int = 1000, options: Mapping[str, Any] | None = None
) -> ModelComplexity:
    """Count the parameters, and the FLOPs of predicting from features, with untrained weights.

    Args:
        config: A ``Config`` or the path of one. Its data is not read.
        snippet_count: The length of the video.
        options: Config overrides by dotted key.

    Returns:
        The counts.
    """
    if validate_count('snippet_count', snippet_count) > MAX_SNIPPET_COUNT:
        raise InputError(
            f'`snippet_count` must be at most {MAX_SNIPPET_COUNT:,}, not {snippet_count:,}.',
            code='limit_exceeded',
            option='snippet_count',
        )
    cfg = load_config(config, options)
    if cfg.model.get('backbone'):
        raise InputError(
            "has a backbone, whose input is clips. Count it with MMAction2's get_flops.py.",
            code='unsupported_model',
            location=cfg.filename,
        )
    with torch.random.fork_rng(devices=[]), translate_config_errors(cfg):
        torch.manual_seed(0)  # A decoder's cost may depend on the number of its proposals.
        model = MODELS.build(cfg.model).eval()
        features = torch.rand(snippet_count, model.in_channels)
    sample = ActionDataSample(metainfo={'time_base': TimeBase(1.0), 'duration': snippet_count})
    # The counter cannot see the matrix products inside a fused attention kernel.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model([features], [sample], mode='predict')

    parameter_counts: dict[str, int] = {}
    for name, parameter in model.named_parameters():
        module_name = name.partition('.')[0]
        parameter_counts[module_name] = parameter_counts.get(module_name, 0) + parameter.numel()
    flop_count = counter.get_total_flops() // 2  # torch counts a multiply-accumulate as two.
    return ModelComplexity(parameter_counts, flop_count, (snippet_count, model.in_channels))
