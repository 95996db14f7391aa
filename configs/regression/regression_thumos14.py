# The regression detector as `mmspl init` sizes it for this set. Not measured on the I3D features.
_base_ = ['../_base_/recipes/regression.py', '../_base_/datasets/thumos14.py']

model = dict(
    num_classes=20,
    embedding=dict(in_channels=(1024, 1024), channels=128),
)
train_cfg = dict(max_iters=1300)
train_dataloader = dict(batch_size=6)
