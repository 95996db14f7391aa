# GTEA with the SpatialCNN features of `mmspl prepare gtea-cnn`, as `mmspl init` sizes the recipe.
_base_ = ['../_base_/recipes/lacp.py', '../_base_/datasets/gtea_cnn.py']

model = dict(num_classes=7, embedding=dict(in_channels=(128,)))
train_dataloader = dict(batch_size=8)
