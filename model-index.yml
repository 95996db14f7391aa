# The table of configs/README.md: each recipe as `mmspl init` scales it, without cross-validation.
# No weights are published.
Collections:
  - Name: SPL-Loc
    README: README.md
    Paper:
      URL: https://arxiv.org/abs/2309.09060
      Title: Sub-action Prototype Learning for Point-level Weakly-supervised Temporal Action Localization
  - Name: LACP
    README: configs/lacp/README.md
    Paper:
      URL: https://arxiv.org/abs/2108.05029
      Title: Learning Action Completeness from Points for Weakly-supervised Temporal Action Localization
  - Name: HR-Pro
    README: configs/hr_pro/README.md
    Paper:
      URL: https://github.com/pipixin321/HR-Pro
      Title: "HR-Pro: Point-supervised Temporal Action Localization via Hierarchical Reliability Propagation"
  - Name: Regression detector
    README: configs/regression/README.md
  - Name: SPL-Loc+ with SPC and OPA
    README: configs/plus_opa/README.md
  - Name: Video-level labels
    README: configs/video_level/README.md
  - Name: Full supervision
    README: configs/supervised/README.md

Models:
  - Name: spl_loc
    In Collection: SPL-Loc
    Config: configs/_base_/recipes/paper.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 50.7}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 50.4}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 77.3}
  - Name: spl_loc_plus
    In Collection: SPL-Loc
    Config: configs/_base_/recipes/plus.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 57.5}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 66.9}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 96.1}
  - Name: lacp
    In Collection: LACP
    Config: configs/_base_/recipes/lacp.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 41.4}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 41.6}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 67.2}
  - Name: hr_pro
    In Collection: HR-Pro
    Config: configs/_base_/recipes/hr_pro.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 36.2}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 41.9}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 43.5}
  - Name: regression
    In Collection: Regression detector
    Config: configs/_base_/recipes/regression.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 66.3}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 68.0}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 95.9}
  - Name: plus_opa
    In Collection: SPL-Loc+ with SPC and OPA
    Config: configs/_base_/recipes/plus_opa.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 47.5}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 63.6}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 65.9}
  - Name: video_level
    In Collection: Video-level labels
    Config: configs/_base_/recipes/video_level.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 15.2}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 20.0}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 5.6}
  - Name: supervised
    In Collection: Full supervision
    Config: configs/_base_/recipes/supervised.py
    Results:
      - Task: Temporal Action Localization
        Dataset: GTEA split 1, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 56.1}
      - Task: Temporal Action Localization
        Dataset: GTEA split 2, SpatialCNN features, three seeds
        Metrics: {"mAP@0.1:0.7": 70.3}
      - Task: Temporal Action Localization
        Dataset: HAPT, three seeds
        Metrics: {"mAP@0.1:0.7": 96.7}
