# The official code's settings, on its Gaussian points. Not reproduced here.
_base_ = [
    '../_base_/models/lacp.py',
    '../_base_/datasets/thumos14.py',
    '../_base_/schedules/adam_2k.py',
    '../_base_/default_runtime.py',
]

label_set = 'gaussian'
