"""Training the model of one fold, without a runner, and scoring the time that it holds out."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine.config import Config
from mmengine.optim import OneCycleLR, build_optim_wrapper
from torch import Tensor

from mmspl.cross_validation.folds import Folds, split_long_windows
from mmspl.cross_validation.held_out import HeldOutSequence, collect_sequences
from mmspl.datasets import PointDataset
from mmspl.engine.dataloader import BatchLoader
from mmspl.engine.seeding import FOLD_STREAM, derive_seed, seed_global_generators
from mmspl.labeling.pseudo_labels import PseudoLabels
from mmspl.models import PointLocalizer
from mmspl.models.activations import to_host
from mmspl.models.class_priors import ClassPriors
from mmspl.structures.json_values import to_json_value

# The model settings on which pseudo labels depend.
_LABELER_KEYS = ('standardize', 'stream_weights', 'labeler', 'assigners')
_WARMUP_FRACTION = 0.1
# From this reach in snippets, a batch has fewer and longer samples, to keep their context.
_WIDE_REACH = 256


class FoldFit(NamedTuple):
    """A model that was trained without one fold, and its scores on that fold."""

    weights: dict[str, Tensor]
    priors: ClassPriors
    sequences: list[HeldOutSequence]


class FoldTrainer:
    """Runs the labeler and trains the detector on all folds but one.

    Fits of one fold share their seed, so that they differ only by their settings, and share pseudo
    labels where the labeler's settings are equal. Every rank computes the same fits.

    Args:
        cfg: The whole config, for its ``optim_wrapper``. The schedule is always one cycle.
        folds: The folds.
        batch_snippets: The maximum number of snippets in a step.
        step_count: The number of steps of each fit.
        seed: The seed of the run.
        device: The device to train on.
    """

    def __init__(
        self,
        cfg: Config,
        folds: Folds,
        batch_snippets: int,
        step_count: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self._optim_wrapper_cfg = dict(
            optimizer=cfg.optim_wrapper.optimizer,
            paramwise_cfg=cfg.optim_wrapper.get('paramwise_cfg'),
            clip_grad=cfg.optim_wrapper.get('clip_grad'),
        )
        self._folds = folds
        self._batch_snippets = batch_snippets
        self._step_count = step_count
        self._seed = seed
        self._device = device
        self._label_cache: list[tuple[object, PseudoLabels | None]] = []

    def fit(self, model_cfg: dict[str, Any], fold: int, on_step: Callable[[], object]) -> FoldFit:
        """Train a model without a fold, and score that fold.

        Args:
            model_cfg: The config of the localizer.
            fold: The fold to hold out.
            on_step: Called after each step.
        """
        dataset = self._folds.build_training_set(fold)
        seed = derive_seed(self._seed, FOLD_STREAM, fold)
        seed_global_generators(seed)
        model = MODELS.build(copy.deepcopy(model_cfg)).to(self._device)
        cache_key = to_json_value([fold, *map(model_cfg.get, _LABELER_KEYS)])
        model.labels = next((x for key, x in self._label_cache if key == cache_key), None)
        model.begin_training(dataset)
        self._label_cache.append((cache_key, model.labels))
        # The pseudo labels are in video coordinates, so they also fit shorter samples.
        reach = model.embedding.reach
        samples_per_batch = 2 if reach >= _WIDE_REACH else 4
        sample_length = max(self._batch_snippets // samples_per_batch, 2 * reach)
        dataset = split_long_windows(dataset, sample_length)
        model.prepare_assigners(dataset)
        self._run_steps(model, dataset, seed, on_step)
        sequences = self._score_fold(model.eval(), fold)
        weights = {
            key: value.cpu()
            for key, value in model.state_dict().items()
            if not key.startswith('input_distribution.')  # Only the final model's is used.
        }
        return FoldFit(weights, model.class_priors.get_priors(), sequences)

    def _run_steps(
        self, model: PointLocalizer, dataset: PointDataset, seed: int, on_step: Callable[[], object]
    ) -> None:
        optim_wrapper = build_optim_wrapper(model, self._optim_wrapper_cfg)
        peak_rates = optim_wrapper.get_lr()['lr']
        scheduler = OneCycleLR(
            optim_wrapper, peak_rates, self._step_count, _WARMUP_FRACTION, by_epoch=False
        )
        loader = BatchLoader(dataset, len(dataset), self._batch_snippets)
        loader.rank, loader.world_size = 0, 1
        # The loader seeds the global generators for each step, which also covers dropout.
        loader.seek(seed, 0, self._step_count, self._device)
        for step, batch in enumerate(loader.training_batches):
            model.begin_step(step, self._step_count, len(loader))
            model.train_step(batch, optim_wrapper)
            scheduler.step()
            on_step()

    @torch.no_grad()
    def _score_fold(self, model: PointLocalizer, fold: int) -> list[HeldOutSequence]:
        folds = self._folds
        scores = [
            to_host(model([folds.dataset[index]['inputs']], mode='tensor')[0])
            for index in folds.list_held_out_indices(fold)
        ]
        assert model.labels is not None
        return collect_sequences(folds, fold, scores, float(np.median(model.labels.lag_seconds)))
