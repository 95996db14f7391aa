_base_ = [
    '_base_/models/spl_loc.py',
    '_base_/datasets/thumos14.py',
    '_base_/schedules/adam_2k.py',
    '_base_/default_runtime.py',
]
