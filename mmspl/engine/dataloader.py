"""A seekable data loader whose batches are bounded in samples and in snippets."""

import itertools
import math
import signal
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from mmaction.registry import DATA_SAMPLERS
from mmengine.config import Config
from mmengine.dist import get_dist_info
from torch.utils.data import BatchSampler, DataLoader, Dataset, Sampler

from mmspl.datasets import PointDataset, build_validated_dataset, get_dataset_config
from mmspl.engine.device_cache import DeviceFeatureCache
from mmspl.engine.seeding import LOADING_STREAM, SHUFFLE_STREAM, SeedKey, seed_global_generators
from mmspl.errors import InputError, validate_count

Batch = dict[str, list[Any]]
# The seed of a batch's random transforms, and the indices of its samples.
_BatchRequest = tuple[SeedKey, list[int]]

DEFAULT_BATCH_SIZE = 16

_COUNT_MINIMUMS = {'batch_size': 1, 'max_snippets': 1, 'num_workers': 0}
_LOADER_KEYS = (
    *_COUNT_MINIMUMS,
    'sampler',
    'batch_sampler',
    'drop_last',
    'pin_memory',
    'prefetch_factor',
)


def iter_ordered_batches(
    indices: Iterable[int], lengths: np.ndarray, batch_size: int, max_snippets: int
) -> Iterator[list[int]]:
    """Yield consecutive sample indices, grouped greedily into batches.

    Args:
        indices: Sample indices, in the order to keep.
        lengths: (N,) the length of each sample of the dataset, in snippets.
        batch_size: The maximum number of samples in a batch.
        max_snippets: The maximum number of snippets in a batch. A longer sample forms a batch
            by itself.
    """
    batch: list[int] = []
    snippet_count = 0
    for index in indices:
        is_full = len(batch) == batch_size or snippet_count + lengths[index] > max_snippets
        if batch and is_full:
            yield batch
            batch, snippet_count = [], 0
        batch.append(index)
        snippet_count += lengths[index]
    if batch:
        yield batch


def iter_shuffled_batches(
    lengths: np.ndarray, batch_size: int, max_snippets: int, seed: int
) -> Iterator[list[int]]:
    """Yield batches of distinct sample indices without end.

    Random permutations of the dataset are concatenated, so batches stay full across epochs.

    Args:
        lengths: (N,) the length of each sample, in snippets.
        batch_size: The maximum number of samples in a batch.
        max_snippets: The maximum number of snippets in a batch.
        seed: The seed of the permutations.
    """
    rng = np.random.default_rng([seed, SHUFFLE_STREAM])
    batch_size = min(batch_size, len(lengths))
    queue: deque[int] = deque()
    while True:
        # An index can repeat where two permutations meet. The repeat stays queued for later.
        candidates = dict.fromkeys(itertools.islice(queue, 3 * batch_size))
        if len(candidates) < batch_size:
            queue.extend(rng.permutation(len(lengths)).tolist())
            continue
        batch = next(iter_ordered_batches(candidates, lengths, batch_size, max_snippets))
        for index in batch:
            queue.remove(index)
        yield batch


class _BatchDataset(Dataset):
    """Loads each batch under its own seed, so that the result does not depend on the worker."""

    def __init__(self, dataset: PointDataset, cache: DeviceFeatureCache | None) -> None:
        self.dataset = dataset
        self.cache = cache

    def __getitem__(self, request: _BatchRequest) -> Batch | InputError:
        seed_key, indices = request
        seed_global_generators(*seed_key)
        try:
            samples = [self.dataset[index] for index in indices]
        except InputError as error:
            # Returned, because DataLoader wraps an error from a worker in its traceback.
            return error
        if self.cache is not None:
            for index, sample in zip(indices, samples, strict=True):
                sample['inputs'] = self.cache.get_features(index, sample['inputs'])
        return {key: [sample[key] for sample in samples] for key in samples[0]}


def _ignore_sigint(_worker_id: int) -> None:
    """Keep a worker alive on Ctrl-C, so that the main process can finish its step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class BatchLoader:
    """Loads this rank's batches: in dataset order or, after ``seek``, in training order.

    Args:
        dataset: A built dataset, with ``lengths`` in snippets.
        batch_size: The maximum number of samples in a batch, on each rank.
        max_snippets: The maximum number of snippets in a batch. Ignored if there is a sampler.
        sampler: The config of a sampler, as in mmengine.
        batch_sampler: The config of a batch sampler. Requires ``sampler``.
        drop_last: Drop an epoch's incomplete last batch. Requires ``sampler``.
        **loader_options: Further arguments of ``DataLoader``, such as ``num_workers``. They do
            not affect the batches.

    Attributes:
        training_batches: The remaining training batches. ``seek`` sets it.
    """

    training_batches: Generator[Batch, None, None]

    def __init__(
        self,
        dataset: PointDataset,
        batch_size: int = DEFAULT_BATCH_SIZE,
        max_snippets: int = 32768,
        sampler: dict[str, Any] | None = None,
        batch_sampler: dict[str, Any] | None = None,
        drop_last: bool = False,
        **loader_options: Any,
    ) -> None:
        if not sampler and (batch_sampler or drop_last):
            raise InputError(
                '`batch_sampler` and `drop_last` require a `sampler`.',
                code='missing_option',
                option='sampler',
            )
        self.dataset = dataset
        self.batch_size = batch_size
        self.max_snippets = max_snippets
        self.rank, self.world_size = get_dist_info()
        self._sampler_cfg = sampler
        self._batch_sampler_cfg = batch_sampler or dict(type=BatchSampler, drop_last=drop_last)
        self._loader_options = loader_options
        self._next_step: int | None = None

    def __len__(self) -> int:
        """Return the approximate number of steps in which all ranks see each sample once."""
        return self._steps_per_epoch

    def __iter__(self) -> Iterator[Batch]:
        """Iterate over this rank's part of the dataset or, in training, the rest of the epoch."""
        if self._next_step is not None:
            remaining_steps = len(self) - self._next_step % len(self)
            self._next_step += remaining_steps
            return itertools.islice(self.training_batches, remaining_steps)

        batches: Iterator[list[int]]
        if self._sampler_cfg:
            batches = itertools.islice(self._iter_sampler_batches(seed=0), len(self))
        else:
            indices = range(self.rank, len(self.dataset), self.world_size)
            batches = iter_ordered_batches(
                indices, self.dataset.lengths, self.batch_size, self.max_snippets
            )
        return self._load_batches(((0, LOADING_STREAM), batch) for batch in batches)

    def seek(
        self, seed: int, start_step: int, stop_step: int, device: torch.device | None = None
    ) -> None:
        """Set ``training_batches`` to a range of steps, without loading any earlier batch.

        Args:
            seed: The seed of the run.
            start_step: The first step, counted from 0.
            stop_step: The step after the last one.
            device: The model's device. On CUDA, features stay there between steps, up to the
                dataset's ``cache_gb``, unless there are workers or ``pin_memory`` is set.
        """
        cache = None
        is_direct = not any(map(self._loader_options.get, ('num_workers', 'pin_memory')))
        if device is not None and device.type == 'cuda' and is_direct:
            cache = DeviceFeatureCache.from_free_memory(device, self.dataset.cache_gb)
        if self._sampler_cfg:
            batches = self._iter_sampler_batches(seed)
        else:
            all_batches = iter_shuffled_batches(
                self.dataset.lengths, self.batch_size, self.max_snippets, seed
            )
            batches = itertools.islice(all_batches, self.rank, None, self.world_size)
        batches = itertools.islice(batches, start_step, None)
        seed_keys = (
            (seed, LOADING_STREAM, step, self.rank) for step in range(start_step, stop_step)
        )
        self.training_batches = self._load_batches(zip(seed_keys, batches, strict=False), cache)
        self._next_step = start_step

    @cached_property
    def _steps_per_epoch(self) -> int:
        if self._sampler_cfg:
            _, batch_sampler = self._build_samplers(seed=0)
            if len(batch_sampler) == 0:
                raise InputError(
                    f'The sampler yields no full batch of `batch_size={self.batch_size}`.',
                    code='empty_dataloader',
                    option='batch_size',
                )
            return len(batch_sampler)
        lengths = self.dataset.lengths
        snippet_count = np.minimum(lengths, self.max_snippets).sum()
        batch_count = max(len(lengths) / self.batch_size, snippet_count / self.max_snippets)
        return math.ceil(batch_count / self.world_size)

    def _build_samplers(self, seed: int) -> tuple[Sampler, BatchSampler]:
        sampler = DATA_SAMPLERS.build(
            self._sampler_cfg, default_args=dict(dataset=self.dataset, seed=seed)
        )
        batch_sampler = DATA_SAMPLERS.build(
            self._batch_sampler_cfg, default_args=dict(sampler=sampler, batch_size=self.batch_size)
        )
        return sampler, batch_sampler

    def _iter_sampler_batches(self, seed: int) -> Iterator[list[int]]:
        sampler, batch_sampler = self._build_samplers(seed)
        for epoch in itertools.count():
            if hasattr(sampler, 'set_epoch'):
                sampler.set_epoch(epoch)
            yield from batch_sampler

    def _load_batches(
        self, requests: Iterable[_BatchRequest], cache: DeviceFeatureCache | None = None
    ) -> Generator[Batch, None, None]:
        loader = DataLoader(
            _BatchDataset(self.dataset, cache),
            batch_size=None,
            sampler=requests,
            worker_init_fn=_ignore_sigint,
            **self._loader_options,
        )
        for batch in loader:
            if isinstance(batch, InputError):
                raise batch
            yield batch


def build_batch_loader(cfg: Config, split: str) -> BatchLoader:
    """Return the loader of a config's ``<split>_dataloader``, on validated data.

    Args:
        cfg: The whole config.
        split: ``'train'``, ``'val'`` or ``'test'``.

    Raises:
        InputError: If the config has no such split, or its loader settings or data are invalid.
    """
    get_dataset_config(cfg, split)  # Raises if the config has no such split.
    loader_key = f'{split}_dataloader'
    options = dict(cfg[loader_key])
    del options['dataset']
    # mmengine configs usually set these two, which describe what BatchLoader always does.
    options.pop('persistent_workers', None)
    if options.get('collate_fn') == dict(type='pseudo_collate'):
        del options['collate_fn']

    for key, value in options.items():
        if key not in _LOADER_KEYS:
            raise InputError(
                f'Unknown key {key!r}. The valid keys are dataset, {", ".join(_LOADER_KEYS)}.',
                code='unknown_key',
                location=loader_key,
            )
        if key in _COUNT_MINIMUMS:
            options[key] = validate_count(f'{loader_key}.{key}', value, _COUNT_MINIMUMS[key])
    return BatchLoader(build_validated_dataset(cfg, split), **options)
