# The official code's settings, on its Gaussian points. Not reproduced here.
_base_ = [
    '../_base_/models/hr_pro.py',
    '../_base_/datasets/thumos14.py',
    '../_base_/schedules/adam_2k.py',
    '../_base_/default_runtime.py',
]

label_set = 'gaussian'
ignore_ambiguous = True

# 1,000 steps of the first stage, then 20 epochs of the second at half the learning rate.
train_cfg = dict(max_iters=1250)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(decoder=dict(lr_mult=0.5))))
