# Breakfast (Kuehne et al., 2014): 1,712 videos in 4 splits, 47 classes, I3D features.
_base_ = ['segmentation.py']

data_root = 'data/breakfast/split1'

common = dict(
    data_root=data_root,
    classes=[
        'add_saltnpepper', 'add_teabag', 'butter_pan', 'crack_egg', 'cut_bun', 'cut_fruit',
        'cut_orange', 'fry_egg', 'fry_pancake', 'peel_fruit', 'pour_cereals', 'pour_coffee',
        'pour_dough2pan', 'pour_egg2pan', 'pour_flour', 'pour_juice', 'pour_milk', 'pour_oil',
        'pour_sugar', 'pour_water', 'put_bunTogether', 'put_egg2plate', 'put_fruit2bowl',
        'put_pancake2plate', 'put_toppingOnTop', 'smear_butter', 'spoon_flour', 'spoon_powder',
        'spoon_sugar', 'squeeze_orange', 'stir_cereals', 'stir_coffee', 'stir_dough', 'stir_egg',
        'stir_fruit', 'stir_milk', 'stir_tea', 'stirfry_egg', 'take_bowl', 'take_butter',
        'take_cup', 'take_eggs', 'take_glass', 'take_knife', 'take_plate', 'take_squeezer',
        'take_topping',
    ],
    time_base=dict(stride=1, fps=15),
    pool=15,
    protocol='Breakfast with I3D features',
    missing_hint=(
        'Files are missing from DATA_ROOT. Download the data from zenodo.org/record/3625992, and '
        'run `mmspl prepare breakfast --features DOWNLOAD`. For data elsewhere, pass '
        '--cfg-options data_root=DIR/split1.'
    ),
)  # fmt: skip
train_dataloader = dict(dataset=common)
test_dataloader = dict(dataset=common)
test_evaluator = [
    # MS-TCN's script counts SIL, which is background here, as a class.
    dict(type='SegmentationMetric', frame_rate=15, background_is_class=True),
    dict(type='SegmentMAPMetric'),
]
del common
