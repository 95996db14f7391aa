# SPL-Loc+, sized for this set's approximate statistics. Not yet measured on the I3D features.
_base_ = ['_base_/recipes/plus.py', '_base_/datasets/gtea_mstcn.py']

model = dict(
    num_classes=10,
    embedding=dict(in_channels=(1024, 1024), channels=64, levels=6),
)
train_cfg = dict(max_iters=500)
train_dataloader = dict(batch_size=7)
