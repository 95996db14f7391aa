# GTEA with 17 MB of SpatialCNN features (`mmspl prepare gtea-cnn`): trains in seconds on a CPU.
_base_ = ['_base_/recipes/paper.py', '_base_/datasets/gtea_cnn.py']

model = dict(num_classes=7, embedding=dict(in_channels=(128,)))
train_dataloader = dict(batch_size=8)
