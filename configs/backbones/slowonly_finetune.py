# Fine-tunes an MMAction2 backbone inside the localizer, on windows around the points.
# It reads DATA_ROOT/train/ and DATA_ROOT/test/ (videos), clicks.csv and segments.csv.
_base_ = ['../_base_/backbones/slowonly.py', '../_base_/recipes/paper.py']

data_root = 'data/my_videos'
classes = ['pour', 'stir']
clips = dict(stride=0.5, window=1.0, frames=4, size=160)

# SlowOnly-18, inflated from ImageNet weights, is light enough for a CPU. For the Kinetics model
# set depth=50, weights='slowonly' and in_channels=2048, with clips of 8 frames in 2 s at size 224.
model = dict(
    num_classes=len(classes),
    backbone=dict(_base_.recognizer.backbone, depth=18, frozen_stages=2),
    backbone_cfg=dict(
        weights='resnet18',
        frozen=False,
        mean=_base_.recognizer.data_preprocessor.mean,
        std=_base_.recognizer.data_preprocessor.std,
    ),
    embedding=dict(in_channels=512),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.01))))
# OneCycleLR would give every parameter the same learning rate.
param_scheduler = dict(_delete_=True, type='CosineAnnealingLR', by_epoch=False)

dataset = dict(type='ClipPointDataset', data_root=data_root, classes=classes, clips=clips)
train_dataloader = dict(
    batch_size=4, dataset=dict(dataset, recordings='train', points='clicks.csv', max_snippets=32)
)
test_dataloader = dict(
    dataset=dict(dataset, recordings='test', segments='segments.csv', test_mode=True)
)
test_cfg = dict(type='LocalizerTestLoop')
test_evaluator = dict(type='SegmentMAPMetric')
