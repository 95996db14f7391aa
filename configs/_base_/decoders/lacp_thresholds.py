# LACP's thresholds and NMS for THUMOS14, which SPL-Loc shares.
model = dict(
    decoder=dict(
        type='ThresholdDecoder',
        action_thresholds=[round(0.025 * i, 3) for i in range(10)],
        foreground_thresholds=[round(0.5 + 0.025 * i, 3) for i in range(9)],
        class_threshold=0.5,
        video_weight=0.2,
        upsampling=24,
        zero_below=True,
        max_tiou=0.7,
        sigma=0.0,
        min_score=0.0,
    ),
    min_score=0.5,
)
