# The upper bound of `spl_loc_plus_gtea.py`. Not measured on the I3D features.
_base_ = ['../_base_/recipes/supervised.py', '../_base_/datasets/gtea.py']

model = dict(num_classes=7, embedding=dict(in_channels=(1024, 1024)))
train_dataloader = dict(
    batch_size=21,
    dataset=dict(points='gt_full.json', point_options=dict(subset='training', intervals='keep')),
)
