"""Small synthetic documents in the format of each annotation tool."""

import json

BORIS_EXPORT = """\
Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Modifier #1,\
Behavior type,Time,Media file name
o,player #1:a.mp4;b.mp4|player #2:side.mp4,100.0,60.0;50.0|110.0,,dig,left,START,110,Not found
o,player #1:a.mp4;b.mp4|player #2:side.mp4,100.0,60.0;50.0|110.0,,dig,right,START,115,Not found
o,player #1:a.mp4;b.mp4|player #2:side.mp4,100.0,60.0;50.0|110.0,,dig,left,STOP,120,Not found
o,player #1:a.mp4;b.mp4|player #2:side.mp4,100.0,60.0;50.0|110.0,,dig,right,STOP,165,Not found
o,player #1:a.mp4;b.mp4|player #2:side.mp4,100.0,60.0;50.0|110.0,,bark,,POINT,170,Not found
"""
BORIS_PROJECT = {
    'behaviors_conf': {
        '0': {'code': 'dig', 'type': 'State event'},
        '1': {'code': 'bark', 'type': 'Point event with coding map'},
    },
    'observations': {
        'o': {
            'type': 'MEDIA',
            'file': {'1': ['a.mp4', 'b.mp4'], '2': ['side.mp4']},
            'time offset': 100,
            'media_info': {'length': {'a.mp4': 60, 'b.mp4': 50}, 'offset': {'1': 0, '2': 7}},
            'events': [
                [110, '', 'dig', 'left', ''],
                [115, '', 'dig', 'right', ''],
                [120, '', 'dig', 'left ', ''],
                [165, '', 'dig', 'right', ''],
                [170, '', 'bark', '', '', 250],
            ],
        }
    },
}
LABEL_STUDIO_TASKS = [
    {
        'id': 5,
        'data': {'clip': '/data/upload/3/1a2b3c4d-my%20dog.mp4', 'note': 'sunny'},
        'predictions': [{'result': [{'type': 'labels', 'value': {'start': 9, 'end': 9}}]}],
        'annotations': [
            {'completed_by': 2, 'was_cancelled': True, 'result': []},
            {
                'completed_by': 1,
                'result': [
                    {
                        'type': 'timelinelabels',
                        'value': {'ranges': [{'start': 25, 'end': 25}], 'timelinelabels': ['bark']},
                    },
                    {
                        'type': 'timelinelabels',
                        'value': {'ranges': [{'start': 49, 'end': 96}], 'timelinelabels': ['dig']},
                    },
                    {
                        'type': 'labels',
                        'value': {'start': 0, 'end': 4, 'text': 'sunn', 'labels': []},
                    },
                ],
            },
        ],
    },
    {'id': 6, 'data': {'clip': 'unseen.mp4'}, 'annotations': []},
    {
        'id': 7,
        'data': {'clip': '/data/local-files/?d=day1%2Fquiet.mp4'},
        'annotations': [{'result': []}],
    },
]
VIA_PROJECT = {
    'attribute': {
        '1': {'aname': 'act', 'anchor_id': 'FILE1_Z2_XY0', 'type': 4, 'options': {'0': 'dig'}},
        '2': {'aname': 'sound', 'anchor_id': 'FILE1_Z2_XY0', 'type': 1, 'options': {}},
    },
    'file': {'4': {'fname': 'https://videos.example/a%20b.mp4?key=1'}},
    'view': {'1': {'fid_list': [4]}},
    'metadata': {
        'm1': {'vid': '1', 'z': [1.5, 2.5], 'xy': [], 'av': {'1': '0', '2': '_DEFAULT'}},
        'm2': {'vid': 1, 'z': [4, 5], 'xy': [], 'av': {'2': 'bark'}},
        'm3': {'vid': '1', 'z': [3], 'xy': [2, 0, 0, 9, 9], 'av': {}},
    },
}
VIA_SEGMENT_CSV = """\
# Exported using VGG Image Annotator
# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata
"m1","[""a b.mp4""]",1.5,2.5,"{""act"":""dig""}"
"m2","[""a b.mp4""]",4,5,"{""sound"":""bark""}"
"m3","[""a b.mp4""]",3,,"{}"
"""
VIA_FULL_CSV = f"""\
# ATTRIBUTE = {json.dumps(VIA_PROJECT['attribute'], separators=(',', ':'))}
# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata
"m1","[""a b.mp4""]",0,"[1.5,2.5]","[]","{{""1"":""0""}}"
"m2","[""a b.mp4""]",0,"[4,5]","[]","{{""2"":""bark""}}"
"m3","[""a b.mp4""]",0,"[3]","[2,0,0,9,9]","{{}}"
"""
ELAN_DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="9000"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/></HEADER>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="0"/>
<TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="1899"/></TIME_ORDER>
<TIER TIER_ID="dig"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="paw"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>left</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>
"""
CVAT_PROJECT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version><meta><project><tasks>
<task><id>1</id><name>first</name><source>a.mp4</source><size>5</size>
<start_frame>10</start_frame><frame_filter>step=3</frame_filter></task>
<task><id>2</id><name>b</name><size>50</size></task></tasks></project></meta>
<image id="13" task_id="1"><tag label="bark"/><box label="dog"/></image>
<image id="16" task_id="1"/>
<image id="65" task_id="2"><tag label="dig"/></image>
</annotations>
"""
ACTIVITYNET_DATABASE = {
    'database': {
        'a': {'subset': 's', 'duration': 9, 'annotations': [{'segment': [1, 2], 'label': 'x'}]}
    }
}
