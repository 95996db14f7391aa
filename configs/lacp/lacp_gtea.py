# The official code has settings only for THUMOS14, so these are those. Not reproduced here.
_base_ = [
    '../_base_/models/lacp.py',
    '../_base_/datasets/gtea.py',
    '../_base_/schedules/adam_2k.py',
    '../_base_/default_runtime.py',
]

label_set = 'gaussian'
model = dict(num_classes=7)
train_dataloader = dict(batch_size=7)
