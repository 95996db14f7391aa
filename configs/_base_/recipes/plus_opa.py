# SPL-Loc+ whose pseudo labels the paper's SPC and OPA refine in the second half of training.
_base_ = ['plus.py']

model = dict(
    spc_head=dict(
        type='SPCHead',
        snippets_per_prototype=3,
        gamma=1.0,
        memory=dict(type='PrototypeMemory', proposals_per_class=8),
        warmup=0.5,
    ),
    opa_head=dict(type='OPAHead', loss_opa=dict(type='OPALoss')),
)
