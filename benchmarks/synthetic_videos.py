"""Synthetic videos for the speed benchmarks."""

from pathlib import Path

import av
import cv2
import numpy as np


def render_video(path: Path, seconds: float, height: int = 720, fps: int = 30) -> Path:
    """Write a 16:9 H.264 video of a moving disc over a panning texture, and return its path."""
    rng = np.random.default_rng(0)
    width = height * 16 // 9
    octaves = [rng.random((size, 2 * size, 3), np.float32) for size in (4, 16, 64)]
    texture = np.sum(
        [cv2.resize(x, (2 * width, height), interpolation=cv2.INTER_CUBIC) for x in octaves], axis=0
    )
    texture = (texture * 85).clip(0, 255).astype(np.uint8)
    with av.open(str(path), 'w') as container:
        stream = container.add_stream('libx264', fps, {'preset': 'superfast', 'crf': '23'})
        stream.codec_context.width, stream.codec_context.height = width, height
        for time in np.arange(round(seconds * fps)) / fps:
            left = round(width / 2 * (1 + np.sin(time / 2)))
            image = texture[:, left : left + width].copy()
            disc_center = round(width * time / 6) % width, height // 2
            cv2.circle(image, disc_center, height // 6, (230, 60, 40), cv2.FILLED)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, 'rgb24')))
        container.mux(stream.encode())
    return path


def repeat_video(source_path: Path, output_path: Path, repeat_count: int) -> Path:
    """Concatenate copies of a video without re-encoding, and return ``output_path``."""
    with av.open(str(source_path)) as source, av.open(str(output_path), 'w') as output:
        source_stream = source.streams.video[0]
        output_stream = output.add_stream_from_template(source_stream)
        for index in range(repeat_count):
            timestamp_offset = index * source_stream.duration
            source.seek(0)
            for packet in source.demux(source_stream):
                if packet.size:  # The last packet is empty, and only flushes the decoder.
                    packet.pts += timestamp_offset
                    packet.dts += timestamp_offset
                    packet.stream = output_stream
                    output.mux(packet)
    return output_path
