# ActivityNet-1.3 (Caba Heilbron et al., 2015): HR-Pro's 9,032 training and 4,427 validation videos,
# 200 classes, I3D features.
_base_ = ['benchmark.py']

data_root = 'data/activitynet'
label_set = 'gaussian'  # or uniform; there are no human points

common = dict(
    data_root=data_root,
    classes=[
        'Applying sunscreen', 'Archery', 'Arm wrestling', 'Assembling bicycle', 'BMX',
        'Baking cookies', 'Ballet', 'Bathing dog', 'Baton twirling', 'Beach soccer', 'Beer pong',
        'Belly dance', 'Blow-drying hair', 'Blowing leaves', 'Braiding hair', 'Breakdancing',
        'Brushing hair', 'Brushing teeth', 'Building sandcastles', 'Bullfighting', 'Bungee jumping',
        'Calf roping', 'Camel ride', 'Canoeing', 'Capoeira', 'Carving jack-o-lanterns',
        'Changing car wheel', 'Cheerleading', 'Chopping wood', 'Clean and jerk', 'Cleaning shoes',
        'Cleaning sink', 'Cleaning windows', 'Clipping cat claws', 'Cricket', 'Croquet', 'Cumbia',
        'Curling', 'Cutting the grass', 'Decorating the Christmas tree', 'Disc dog', 'Discus throw',
        'Dodgeball', 'Doing a powerbomb', 'Doing crunches', 'Doing fencing', 'Doing karate',
        'Doing kickboxing', 'Doing motocross', 'Doing nails', 'Doing step aerobics',
        'Drinking beer', 'Drinking coffee', 'Drum corps', 'Elliptical trainer', 'Fixing bicycle',
        'Fixing the roof', 'Fun sliding down', 'Futsal', 'Gargling mouthwash', 'Getting a haircut',
        'Getting a piercing', 'Getting a tattoo', 'Grooming dog', 'Grooming horse', 'Hammer throw',
        'Hand car wash', 'Hand washing clothes', 'Hanging wallpaper', 'Having an ice cream',
        'High jump', 'Hitting a pinata', 'Hopscotch', 'Horseback riding', 'Hula hoop', 'Hurling',
        'Ice fishing', 'Installing carpet', 'Ironing clothes', 'Javelin throw', 'Kayaking',
        'Kite flying', 'Kneeling', 'Knitting', 'Laying tile', 'Layup drill in basketball',
        'Long jump', 'Longboarding', 'Making a cake', 'Making a lemonade', 'Making a sandwich',
        'Making an omelette', 'Mixing drinks', 'Mooping floor', 'Mowing the lawn', 'Paintball',
        'Painting', 'Painting fence', 'Painting furniture', 'Peeling potatoes', 'Ping-pong',
        'Plastering', 'Plataform diving', 'Playing accordion', 'Playing badminton',
        'Playing bagpipes', 'Playing beach volleyball', 'Playing blackjack', 'Playing congas',
        'Playing drums', 'Playing field hockey', 'Playing flauta', 'Playing guitarra',
        'Playing harmonica', 'Playing ice hockey', 'Playing kickball', 'Playing lacrosse',
        'Playing piano', 'Playing polo', 'Playing pool', 'Playing racquetball',
        'Playing rubik cube', 'Playing saxophone', 'Playing squash', 'Playing ten pins',
        'Playing violin', 'Playing water polo', 'Pole vault', 'Polishing forniture',
        'Polishing shoes', 'Powerbocking', 'Preparing pasta', 'Preparing salad',
        'Putting in contact lenses', 'Putting on makeup', 'Putting on shoes', 'Rafting',
        'Raking leaves', 'Removing curlers', 'Removing ice from car', 'Riding bumper cars',
        'River tubing', 'Rock climbing', 'Rock-paper-scissors', 'Rollerblading',
        'Roof shingle removal', 'Rope skipping', 'Running a marathon', 'Sailing', 'Scuba diving',
        'Sharpening knives', 'Shaving', 'Shaving legs', 'Shot put', 'Shoveling snow',
        'Shuffleboard', 'Skateboarding', 'Skiing', 'Slacklining', 'Smoking a cigarette',
        'Smoking hookah', 'Snatch', 'Snow tubing', 'Snowboarding', 'Spinning', 'Spread mulch',
        'Springboard diving', 'Starting a campfire', 'Sumo', 'Surfing', 'Swimming',
        'Swinging at the playground', 'Table soccer', 'Tai chi', 'Tango',
        'Tennis serve with ball bouncing', 'Throwing darts', 'Trimming branches or hedges',
        'Triple jump', 'Tug of war', 'Tumbling', 'Using parallel bars', 'Using the balance beam',
        'Using the monkey bar', 'Using the pommel horse', 'Using the rowing machine',
        'Using uneven bars', 'Vacuuming floor', 'Volleyball', 'Wakeboarding', 'Walking the dog',
        'Washing dishes', 'Washing face', 'Washing hands', 'Waterskiing', 'Waxing skis', 'Welding',
        'Windsurfing', 'Wrapping presents', 'Zumba',
    ],
    time_base=dict(stride=16, fps=25),
    protocol='ActivityNet-1.3, 4,427 validation videos',
    missing_hint=(
        'Files are missing from DATA_ROOT. `mmspl prepare activitynet` fetches the annotations, '
        'and `mmspl prepare activitynet --features DOWNLOAD` adds I3D features. For data '
        'elsewhere, pass --cfg-options data_root=DIR.'
    ),
)  # fmt: skip
train_dataloader = dict(
    dataset=dict(
        **common,
        label_set=label_set,
        # These points are frame numbers at each video's native rate.
        label_sets=dict(gaussian=dict(options=dict(fps='gt_full.json'))),
    )
)
test_dataloader = dict(dataset=common)
# For an external classifier's labels, pass --cfg-options test_evaluator.video_scores=FILE.json.
test_evaluator = dict(type='ActivityNetMetric')
del common
