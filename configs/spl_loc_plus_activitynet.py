# SPL-Loc+ as `mmspl init` sizes it for this set. Not yet measured on the I3D features.
_base_ = ['_base_/recipes/plus.py', '_base_/datasets/activitynet.py']

model = dict(
    num_classes=200,
    embedding=dict(in_channels=(1024, 1024), channels=128, levels=8),
    augment=dict(periods=(16, 256)),
)
train_cfg = dict(max_iters=2900)
train_dataloader = dict(batch_size=42)
