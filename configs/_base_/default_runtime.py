default_scope = 'mmaction'
custom_imports = dict(imports=['mmspl.plugin'])
runner_type = 'LocalizerRunner'

default_hooks = dict(
    training=dict(type='TrainingHook'),
    logger=dict(type='ProgressHook', interval=20),
    checkpoint=dict(type='LatestCheckpointHook'),
    visualization=dict(type='TimelineHook', enable=False),
)
visualizer = dict(type='TimelineVisualizer', vis_backends=[dict(type='LocalVisBackend')])
