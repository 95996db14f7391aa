# SPL-Loc+ on the features that `mmspl prepare gtea-cnn` downloads.
_base_ = ['_base_/recipes/plus.py', '_base_/datasets/gtea_cnn.py']

model = dict(num_classes=7, embedding=dict(in_channels=(128,)))
train_dataloader = dict(batch_size=9)
