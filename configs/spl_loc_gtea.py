_base_ = [
    '_base_/models/spl_loc.py',
    '_base_/datasets/gtea.py',
    '_base_/schedules/adam_2k.py',
    '_base_/default_runtime.py',
]

model = dict(
    num_classes=7,
    spc_head=dict(snippets_per_prototype=3, gamma=1.0, memory=dict(proposals_per_class=8)),
)
train_dataloader = dict(batch_size=7)
