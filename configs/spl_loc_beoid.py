_base_ = [
    '_base_/models/spl_loc.py',
    '_base_/datasets/beoid.py',
    '_base_/schedules/adam_2k.py',
    '_base_/default_runtime.py',
]

model = dict(
    num_classes=34,  # as in the annotation files, though papers say 30
    spc_head=dict(snippets_per_prototype=3, gamma=1.0, memory=dict(proposals_per_class=8)),
)
