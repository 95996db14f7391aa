import numpy as np
import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.config import load_config
from mmspl.apis.label import label
from mmspl.apis.method_recipes import METHOD_RECIPES
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_cross_validation
from mmspl.engine.dataloader import build_batch_loader
from tests.engine.test_distributed import find_free_port, run_script
from tests.toy import STEP_COUNT, load_state_dict, make_config, make_failure_options

pytestmark = pytest.mark.cuda

POINT_RECIPES = ['paper', 'plus', *(name for name in METHOD_RECIPES if name != 'supervised')]


def predict_snippet_scores(config, checkpoint, device, precision):
    model = init_localizer(config, checkpoint, device, {'model.precision': precision})
    return inference_localizer(model, config.parent / 'test/test_00.npy').snippet_scores


@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
@pytest.mark.parametrize('recipe', POINT_RECIPES)
def test_run_resumes_on_cuda_and_matches_cpu_inference(tmp_path, recipe, precision):
    config, final_path = make_config(tmp_path, recipe), tmp_path / 'final.pth'
    options = {'device': 'cuda', 'model.precision': precision}
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path, options={**options, **make_failure_options('send_signal', 5)})
    runner = train(config, tmp_path, options=options, resume=True)
    assert runner.iter == STEP_COUNT
    assert next(runner.model.parameters()).is_cuda
    assert not any(tensor.is_cuda for tensor in load_state_dict(final_path).values())

    np.testing.assert_allclose(
        predict_snippet_scores(config, final_path, 'cuda', precision),
        predict_snippet_scores(config, final_path, 'cpu', 'fp32'),
        atol=0.05 if precision == 'bf16' else 0.005,
    )
    assert run_test(config, final_path, tmp_path, options=options)['mAP@0.1'] > 0
    assert len(label(config, final_path, 'cuda')) == 18
    assert train(config, tmp_path, options=options, warm_start=final_path).iter == STEP_COUNT


def test_cross_validated_run_on_cuda_matches_cpu_inference(tmp_path):
    config, final_path = make_config(tmp_path, 'plus', actions=8), tmp_path / 'final.pth'
    settings = dict(folds=2, candidates=[dict(embedding=dict(levels=2))])
    config.write_text(f'{config.read_text()}cross_validation = {settings}\n')
    train(config, tmp_path, options={'device': 'cuda'})
    assert read_cross_validation(final_path).fold_count == 2
    np.testing.assert_allclose(
        predict_snippet_scores(config, final_path, 'cuda', 'fp32'),
        predict_snippet_scores(config, final_path, 'cpu', 'fp32'),
        atol=0.005,
    )


def test_features_stay_on_cuda_between_steps(toy_run):
    loader = build_batch_loader(
        load_config(toy_run[0], {'train_dataloader.batch_size': 6}), 'train'
    )
    loader.seek(0, 0, 2, torch.device('cuda'))
    first, second = (batch['inputs'] for batch in loader.training_batches)
    assert all(features.is_cuda for features in first)
    assert set(map(id, first)) == set(map(id, second))


def test_distributed_scripts_run_with_nccl(toy_run, tmp_path):
    config = toy_run[0]
    arguments = [1, '--work-dir', tmp_path, '--device', 'cuda']
    stdout = run_script(
        'dist_train.sh', config, *arguments, '--deterministic', PORT=find_free_port()
    )
    assert 'CUDA' in stdout
    stdout = run_script(
        'dist_test.sh', config, tmp_path / 'final.pth', *arguments, PORT=find_free_port()
    )
    assert 'mAP' in stdout
