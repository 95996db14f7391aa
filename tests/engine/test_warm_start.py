from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.engine.warm_start import remap_class_weights
from tests.assertions import raises_input_error
from tests.toy import make_config, make_failure_options


def test_remap_moves_class_rows_by_name_and_keeps_background_last():
    # Two groups of (a, b, c, background) become two of (c, new, background).
    stored = {'w': torch.tensor([[1.0, 2, 3, 4, 5, 6, 7, 8]]), 'other': torch.ones(2)}
    initial = {'w': torch.zeros(1, 6), 'other': torch.zeros(2)}
    model = SimpleNamespace(state_dict=lambda: initial, class_axes=lambda: {'w': (1, 1)})
    mapped = remap_class_weights(model, stored, ['a', 'b', 'c'], ['c', 'new'])
    assert mapped['w'].tolist() == [[3, 0, 4, 7, 0, 8]]
    assert mapped['other'].tolist() == [1, 1]


@pytest.mark.parametrize('recipe', ['paper', 'plus'])
def test_warm_start_preserves_scores_of_shared_classes(tmp_path, capsys, recipe):
    config = make_config(tmp_path, recipe)
    train(config, tmp_path, options={'model.precision': 'fp32'})
    before = init_localizer(config, tmp_path / 'final.pth', options={'model.precision': 'fp32'})

    # 'jump' is replaced by two classes that sort before and after the others.
    for name in ('clicks.csv', 'test_segments.csv'):
        text = (tmp_path / name).read_text().replace('jump', 'yawn', 1).replace('jump', 'bow')
        (tmp_path / name).write_text(text)
    config = make_config(tmp_path, recipe)
    frozen = {'param_scheduler': None, 'optim_wrapper.optimizer.lr': 0.0, 'model.precision': 'fp32'}
    train(config, tmp_path, options=frozen, warm_start=tmp_path / 'final.pth')
    output = capsys.readouterr().out
    assert '3 of 5' in output and 'bow, yawn' in output
    after = init_localizer(config, tmp_path / 'final.pth', options=frozen)

    old, new = (
        inference_localizer(model, tmp_path / 'test/test_00.npy').snippet_scores[
            :, [model.classes.index(name) for name in ('sit', 'throw', 'wave')] + [-1]
        ]
        for model in (before, after)
    )
    if recipe == 'plus':  # New classes take part of the softmax, so only the odds carry over.
        old, new = old / old[:, -1:], new / new[:, -1:]
    np.testing.assert_allclose(new, old, atol=1e-5)


def test_resume_without_checkpoint_falls_back_to_warm_start(toy_run, tmp_path, capsys):
    for expected in ('4 of 4', 'finished'):
        train(toy_run[0], tmp_path, options={'load_from': str(toy_run[1])}, resume=True)
        assert expected in capsys.readouterr().out


def test_warm_start_keeps_stored_model_size(toy_run, tmp_path, capsys):
    config, final = toy_run[0], tmp_path / 'final.pth'
    resized = {'model.embedding.channels': 16, 'default_hooks.checkpoint.interval': 1}
    with pytest.raises(ZeroDivisionError):
        train(
            config,
            tmp_path,
            options=resized | make_failure_options('crash', 3),
            warm_start=toy_run[1],
        )
    assert 'model.embedding.channels stays 128' in capsys.readouterr().out
    train(config, tmp_path, options=resized, resume=True)
    assert init_localizer(config, final, options=resized).embedding.out_channels == [128]
    assert run_test(config, final, options=resized) == run_test(config, final)
    assert capsys.readouterr().err == ''


def test_warm_start_into_other_architecture_is_rejected(toy_run, tmp_path):
    options = {'model.embedding.depth': 2}
    with raises_input_error('incompatible_checkpoint', 'model.embedding.depth'):
        train(toy_run[0], tmp_path, options=options, warm_start=toy_run[1])
