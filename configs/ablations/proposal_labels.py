# The baseline with pseudo labels from proposals, and no SPC or OPA.
_base_ = ['../spl_loc_thumos14.py']

model = dict(spc_head=None, opa_head=None)
