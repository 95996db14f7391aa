# BEOID (Damen et al., 2014): 46 training and 12 test videos, I3D features. Papers report 30
# classes; the files have 34.
_base_ = ['benchmark.py']

data_root = 'data/beoid'

common = dict(
    data_root=data_root,
    classes=[
        'fill_cup', 'hold-down_button', 'insert_foot', 'insert_weight-pin', 'insert_wire',
        'let-go_rowing-machine', 'move_rest', 'move_seat', 'open_door', 'open_jar', 'pick-up_cup',
        'pick-up_jar', 'pick-up_plug', 'pick-up_tape', 'place_tape', 'plug_plug', 'pour_spoon',
        'press_button', 'pull-out_weight-pin', 'pull_drawer', 'pull_rowing-machine', 'push_drawer',
        'push_rowing-machine', 'put_cup', 'put_jar', 'rinse_cup', 'rotate_weight-setting',
        'scan_card-reader', 'scoop_spoon', 'stir_spoon', 'switch-on_socket', 'take_cup',
        'take_spoon', 'turn_tap',
    ],
    time_base=dict(stride=16, fps=30),
    protocol='BEOID, 12 test videos',
    missing_hint=(
        'Files are missing from DATA_ROOT. `mmspl prepare beoid` fetches the annotations. '
        'Download the I3D features from the link in the README of github.com/Flowerfan/SF-Net '
        'or github.com/pipixin321/HR-Pro, and add them with `mmspl prepare beoid --features '
        'DOWNLOAD`. For data elsewhere, pass --cfg-options data_root=DIR.'
    ),
)  # fmt: skip
point_files = [f'BEOID{number}.txt' for number in (1, 2, 3, 4)]
train_dataloader = dict(
    dataset=dict(
        **common,
        label_sets=dict(
            manual=dict(annotators=point_files),
            **{f'manual{index + 1}': dict(points=path) for index, path in enumerate(point_files)},
            gaussian=dict(options=dict(fps=30)),
        ),
    )
)
test_dataloader = dict(dataset=common)
del common, point_files
