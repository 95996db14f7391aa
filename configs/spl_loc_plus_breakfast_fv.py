# SPL-Loc+ as `mmspl init` sizes it for the features that `mmspl prepare breakfast-fv` downloads.
_base_ = ['_base_/recipes/plus.py', '_base_/datasets/breakfast_fv.py']

model = dict(
    num_classes=47,
    embedding=dict(in_channels=(64,), channels=128, levels=7),
    augment=dict(periods=(8, 128)),
)
train_cfg = dict(max_iters=2100)
train_dataloader = dict(batch_size=14)
