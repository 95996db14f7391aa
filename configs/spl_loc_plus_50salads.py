# SPL-Loc+, sized for this set's approximate statistics. Not yet measured on the I3D features.
_base_ = ['_base_/recipes/plus.py', '_base_/datasets/50salads.py']

model = dict(
    num_classes=19,
    embedding=dict(in_channels=(1024, 1024), channels=64, levels=7),
    augment=dict(periods=(8, 128)),
)
train_cfg = dict(max_iters=700)
train_dataloader = dict(batch_size=3)
