import itertools
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmspl.engine.dataloader import BatchLoader, iter_shuffled_batches
from mmspl.errors import InputError
from tests.assertions import raises_input_error


class RandomDataset:
    """Samples that draw from every global generator, as a random transform would."""

    def __init__(self, lengths, failing_index=None):
        self.lengths = np.array(lengths)
        self.failing_index = failing_index
        self.load_count = 0

    def __len__(self):
        return len(self.lengths)

    def __getitem__(self, index):
        if index == self.failing_index:
            raise InputError('Truncated.', code='corrupt_file', location='v.npy')
        self.load_count += 1
        return dict(index=index, noise=torch.rand(()).item() + np.random.rand() + random.random())


def load_training_batches(loader, seed, start_step, stop_step):
    loader.seek(seed, start_step, stop_step)
    return list(loader.training_batches)


def list_indices(batches):
    return [index for batch in batches for index in batch['index']]


@given(
    st.lists(st.integers(1, 50), min_size=1, max_size=20), st.integers(1, 8), st.integers(1, 200)
)
def test_shuffled_batches_are_bounded_distinct_and_balanced(lengths, batch_size, max_snippets):
    lengths = np.array(lengths)
    batches = iter_shuffled_batches(lengths, batch_size, max_snippets, seed=0)
    batches = list(itertools.islice(batches, 60))
    for batch in batches:
        assert 1 <= len(batch) == len(set(batch)) <= batch_size
        assert len(batch) == 1 or lengths[batch].sum() <= max_snippets
    draw_counts = np.bincount(np.concatenate(batches), minlength=len(lengths))
    assert draw_counts.max() - draw_counts.min() <= 1


def test_shuffled_batches_stay_full_across_epochs():
    batches = itertools.islice(iter_shuffled_batches(np.ones(21), 16, 100, seed=0), 30)
    assert {len(batch) for batch in batches} == {16}


def test_seek_loads_no_earlier_batch():
    all_batches = load_training_batches(BatchLoader(RandomDataset([5] * 7), 3), 1, 0, 10)
    dataset = RandomDataset([5] * 7)
    assert load_training_batches(BatchLoader(dataset, 3), 1, 8, 10) == all_batches[8:]
    assert dataset.load_count == 6
    assert load_training_batches(BatchLoader(dataset, 3), 2, 0, 10) != all_batches


def test_batches_do_not_depend_on_worker_count():
    without_workers, with_workers = (
        load_training_batches(BatchLoader(RandomDataset([5] * 7), 3, num_workers=count), 1, 0, 6)
        for count in (0, 2)
    )
    assert without_workers == with_workers


def test_input_error_in_worker_propagates_unchanged():
    with pytest.raises(InputError) as caught:
        list(BatchLoader(RandomDataset([5] * 3, failing_index=1), num_workers=1))
    assert caught.value.code == 'corrupt_file'
    assert str(caught.value) == 'v.npy: Truncated.'


def test_ranks_get_disjoint_samples_in_training_and_testing():
    test_indices, train_indices = [], []
    for rank in (0, 1):
        loader = BatchLoader(RandomDataset([5] * 9), 2)
        loader.rank, loader.world_size = rank, 2
        test_indices += list_indices(loader)
        train_indices += list_indices(load_training_batches(loader, 0, 0, 2))
    assert len(set(train_indices)) == 8
    assert sorted(test_indices) == list(range(9))


def test_default_sampler_gives_new_permutation_each_epoch():
    sampler_cfg = dict(type='DefaultSampler', shuffle=True)
    loader = BatchLoader(RandomDataset([5] * 7), 3, sampler=sampler_cfg)
    loader.seek(0, 0, 6)
    first_epoch, second_epoch = list_indices(loader), list_indices(loader)
    assert first_epoch != second_epoch
    assert sorted(first_epoch) == sorted(second_epoch) == list(range(7))


def test_loader_rejects_sampler_without_full_batch():
    loader = BatchLoader(RandomDataset([5]), 3, sampler=dict(type='DefaultSampler'), drop_last=True)
    with raises_input_error('empty_dataloader', option='batch_size'):
        len(loader)


def test_loader_rejects_drop_last_without_sampler():
    with raises_input_error('missing_option', option='sampler'):
        BatchLoader(RandomDataset([5]), drop_last=True)


def test_steps_per_epoch_follow_tighter_bound():
    assert len(BatchLoader(RandomDataset([10] * 9), 4)) == 3
    assert len(BatchLoader(RandomDataset([10] * 9), 4, max_snippets=20)) == 5
