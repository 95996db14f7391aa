# Representative snippets in place of sub-action prototypes.
_base_ = ['../spl_loc_thumos14.py']

model = dict(spc_head=dict(type='RepresentativeSnippetHead'))
