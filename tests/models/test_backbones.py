import numpy as np
import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.config import load_config
from mmspl.apis.extract import make_extractor
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.datasets.clip_dataset import open_clips
from mmspl.models.backbones import SnippetBackbone
from mmspl.ops.precision import create_autocast_context, get_compute_dtype
from mmspl.video.encoder import ClipEncoder
from tests.assertions import raises_input_error
from tests.video.networks import BACKBONES, randomize_batch_norms
from tests.video.scenes import CLASSES, write_annotations, write_scenes

EXAMPLE = 'mmspl::backbones/slowonly_finetune.py'
STGCN = dict(
    type='STGCN',
    graph_cfg=dict(layout='coco', mode='stgcn_spatial'),
    base_channels=8,
    num_stages=2,
    inflate_stages=[2],
    down_stages=[2],
)
NETWORKS = {kind: BACKBONES[kind] for kind in ('image', 'i3d', 'transformer')} | {
    'stgcn': (STGCN, 16)
}
CLIPS = dict(stride=0.5, window=1.0, frames=4, size=32)


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    """Each recording both as a video and as a skeleton, whose arms move up or sideways."""
    root = tmp_path_factory.mktemp('recordings')
    splits = {
        'train': write_scenes(root / 'train', [10] * 2, 14, 0),
        'test': write_scenes(root / 'test', [10], 14, 1),
    }
    write_annotations(root, *splits.values())
    rng = np.random.default_rng(0)
    for split, rows in splits.items():
        poses = {name: rng.normal(0, 0.1, (140, 17, 3)) for name, *_ in rows}
        for name, start, end, label in rows:
            poses[name][round(10 * start) : round(10 * end), 5:11, CLASSES.index(label)] += 1
        for name, array in poses.items():
            np.save(root / split / f'{name}.npy', array)
    return root


def make_backbone_config(data, steps, clips=CLIPS):
    cfg = load_config(
        EXAMPLE, {'data_root': str(data), 'train_cfg.max_iters': steps, 'device': 'cpu'}
    )
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.update(classes=CLASSES, clips=clips)
    cfg.train_dataloader.batch_size = 2
    cfg.train_dataloader.dataset.max_snippets = 16
    cfg.model.embedding.channels = 16
    return cfg


@pytest.mark.parametrize('frozen', [True, False])
@pytest.mark.parametrize('kind', NETWORKS)
def test_each_backbone_kind_trains_and_predicts(data, tmp_path, kind, frozen):
    backbone, width = NETWORKS[kind]
    start = randomize_batch_norms(ClipEncoder(backbone)).backbone
    torch.save(start.state_dict(), tmp_path / 'start.pth')
    cfg = make_backbone_config(data, 2, CLIPS | {'skeleton_fps': 10} if kind == 'stgcn' else CLIPS)
    cfg.model.backbone, cfg.model.embedding.in_channels = backbone, width
    cfg.model.backbone_cfg = dict(weights=str(tmp_path / 'start.pth'), frozen=frozen)
    train(cfg, work_dir=tmp_path)

    (tmp_path / 'start.pth').unlink()  # The localizer's checkpoint is enough.
    configs = [cfg] if kind == 'stgcn' else []
    model = init_localizer(*configs, tmp_path / 'final.pth', device='cpu')
    after = model.backbone.encoder.backbone
    for (name, old), new in zip(start.named_parameters(), after.parameters(), strict=True):
        assert torch.equal(old, new) == frozen, name
        torch.testing.assert_close(old, new, atol=0.01, rtol=0)
    assert all(map(torch.equal, start.buffers(), after.buffers()))
    recording = data / 'test' / ('test0.npy' if kind == 'stgcn' else 'test0.mp4')
    scores = inference_localizer(model, recording).snippet_scores
    assert scores.shape == (28, 3) and np.isfinite(scores).all() and scores.std(0).min() > 0


def test_stgcn_learns_from_random_weights(data, tmp_path):
    cfg = make_backbone_config(data, 60, CLIPS | {'skeleton_fps': 10})
    cfg.model.backbone, cfg.model.embedding.in_channels = STGCN, 16
    cfg.model.backbone_cfg = dict(random_weights=True, frozen=False)
    del cfg.optim_wrapper.paramwise_cfg
    cfg.optim_wrapper.optimizer.lr = 0.01
    train(cfg, work_dir=tmp_path)
    assert run_test(cfg, tmp_path / 'final.pth', work_dir=tmp_path)['mAP@0.1:0.5'] > 60

    model = init_localizer(cfg, tmp_path / 'final.pth')
    np.save(tmp_path / 'noise.npy', np.random.default_rng(0).normal(0, 5, (140, 17, 3)))
    assert inference_localizer(model, tmp_path / 'noise.npy').is_out_of_distribution
    assert not inference_localizer(model, data / 'test/test0.npy').is_out_of_distribution
    assert inference_localizer(model, data / 'train/train0.npy').is_training_video


def test_fine_tuned_backbone_of_example_config_extracts_features(data, tmp_path):
    cfg = make_backbone_config(data, 2)
    cfg.model.precision, cfg.model.backbone_cfg.mean = 'fp32', [100, 110, 120]
    assert cfg.model.backbone.conv1_kernel == (1, 7, 7)  # Inherited from MMAction2's config.
    model = train(cfg, work_dir=tmp_path).model.eval()
    assert 'mAP@0.5' in run_test(cfg, tmp_path / 'final.pth', work_dir=tmp_path)

    video = data / 'test/test0.mp4'
    assert (
        len(inference_localizer(init_localizer(tmp_path / 'final.pth'), video).snippet_scores) == 28
    )
    with torch.no_grad():
        (localizer_features,) = model.backbone([open_clips(video, CLIPS)])
    cfg.dump(tmp_path / 'my.py')
    extractor = make_extractor(tmp_path / 'my.py', tmp_path / 'final.pth', precision='fp32')
    np.testing.assert_allclose(extractor(video)[0], localizer_features, atol=0.01)


def test_chunking_changes_neither_features_nor_gradients(tmp_path):
    module = SnippetBackbone(BACKBONES['i3d'][0], weights='not loaded', frozen=False)
    randomize_batch_norms(module)
    inputs = [torch.randint(255, (rows, 4, 32, 32, 3), dtype=torch.uint8) for rows in (5, 1)]
    results = []
    for module.chunk_snippets in (2, 100):
        features = torch.cat(module(inputs))
        results.append((features, torch.autograd.grad(features.sum(), list(module.parameters()))))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-2)


def test_cpu_fine_tuning_has_fp32_gradients_at_any_precision():
    module = SnippetBackbone(BACKBONES['slowfast'][0], weights='not loaded', frozen=False)
    randomize_batch_norms(module)
    inputs = [torch.randint(255, (3, 4, 32, 32, 3), dtype=torch.uint8)]
    gradients = []
    for precision in ('fp32', 'auto', 'bf16'):
        with create_autocast_context(precision, torch.device('cpu'), is_backbone=True):
            (features,) = module(inputs)
        gradients.append(torch.autograd.grad(features.sum(), list(module.parameters())))
    torch.testing.assert_close(gradients[1:], gradients[:1] * 2)


@pytest.mark.parametrize(('amx', 'expected'), [(False, torch.bfloat16), (True, torch.float32)])
def test_auto_precision_runs_backbone_in_fp32_on_amx(monkeypatch, amx, expected):
    monkeypatch.setattr(torch.cpu, '_is_avx512_bf16_supported', lambda: True)
    monkeypatch.setattr(torch.cpu, '_is_amx_tile_supported', lambda: amx)
    cpu = torch.device('cpu')
    with create_autocast_context('auto', cpu, is_backbone=True):
        assert get_compute_dtype(cpu) == expected
    with create_autocast_context('auto', cpu):
        assert get_compute_dtype(cpu) == torch.bfloat16


def test_backbone_without_weights_is_rejected():
    with raises_input_error('missing_weights', 'STGCN'):
        SnippetBackbone(STGCN)
    SnippetBackbone(dict(STGCN, init_cfg=dict(type='Pretrained', checkpoint='stgcn.pth')))
