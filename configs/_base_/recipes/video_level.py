# The lower bound: SPL-Loc's network, trained only on which classes each video contains.
_base_ = ['paper.py']

model = dict(
    tcas_head=dict(loss_video=dict(fused=True), loss_point=None),
    spc_head=None,
    opa_head=None,
    loss_pseudo=None,
)
