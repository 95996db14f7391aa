# THUMOS14 (Jiang et al., 2014): 200 training and 210 test videos, 20 classes, I3D features.
_base_ = ['benchmark.py']

data_root = 'data/thumos14'
ignore_ambiguous = False  # True drops detections that overlap Ambiguous_test.txt, as HR-Pro does

common = dict(
    data_root=data_root,
    classes=[
        'BaseballPitch', 'BasketballDunk', 'Billiards', 'CleanAndJerk', 'CliffDiving',
        'CricketBowling', 'CricketShot', 'Diving', 'FrisbeeCatch', 'GolfSwing', 'HammerThrow',
        'HighJump', 'JavelinThrow', 'LongJump', 'PoleVault', 'Shotput', 'SoccerPenalty',
        'TennisSwing', 'ThrowDiscus', 'VolleyballSpiking',
    ],
    time_base=dict(stride=16, fps=25),  # the videos were resampled for I3D
    protocol='THUMOS14, 210 test videos',
    accept=['late_segments'],  # a few published segments start after their video's end
    missing_hint=(
        'Files are missing from DATA_ROOT. `mmspl prepare thumos14` fetches the annotations. '
        'Download the I3D features from the link in the README of github.com/pipixin321/HR-Pro, '
        'and add them with `mmspl prepare thumos14 --features DOWNLOAD`. For data elsewhere, pass '
        '--cfg-options data_root=DIR.'
    ),
)  # fmt: skip
point_files = [f'THUMOS{number}.txt' for number in (1, 2, 3, 4)]
erratum = dict(rename_videos={'ideo_validation_0000945': 'video_validation_0000945'})
train_dataloader = dict(
    dataset=dict(
        **common,
        label_sets=dict(
            manual=dict(annotators=point_files, options=erratum),
            manual1=dict(points=point_files[0]),
            manual2=dict(points=point_files[1], options=erratum),
            manual3=dict(points=point_files[2]),
            manual4=dict(points=point_files[3]),
            # These points are frame numbers at each video's native rate.
            gaussian=dict(options=dict(fps=dict(any_of=['gt_full.json', 'fps_dict.json']))),
        ),
    )
)
test_dataloader = dict(dataset=dict(**common, ambiguous='Ambiguous_test.txt'))
del common, point_files, erratum
