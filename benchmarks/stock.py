"""The stock pipeline: DETR, then SAM 2.1, through their own processors, in fp32, on every frame."""

import itertools
import time

import torch
from transformers import AutoImageProcessor, DetrForObjectDetection, Sam2Model, Sam2Processor

from maskstream.video import VideoFile
from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig


@torch.inference_mode()
def seconds_a_frame(video, frames=10):
    """The fastest of a few frames, with one object on each, which flatters it."""
    detr_folder, sam_folder = (find(name, "").folder for name in (ModelConfig.segmenter_model, ModelConfig.mask_model))
    detr, detr_processor = (
        DetrForObjectDetection.from_pretrained(detr_folder),
        AutoImageProcessor.from_pretrained(detr_folder),
    )
    sam, sam_processor = Sam2Model.from_pretrained(sam_folder), Sam2Processor.from_pretrained(sam_folder)
    times = []
    for frame in itertools.islice(VideoFile.from_path(video).frames(full_size=True), frames):
        began = time.perf_counter()
        queries = detr(**detr_processor(images=frame.image, return_tensors="pt"))
        found = detr_processor.post_process_object_detection(queries, threshold=0.0, target_sizes=[frame.size])[0]
        box = found["boxes"][found["scores"].argmax()].tolist()
        inputs = sam_processor(images=frame.image, input_boxes=[[box]], return_tensors="pt")
        sam_processor.post_process_masks(sam(**inputs, multimask_output=False).pred_masks, inputs["original_sizes"])
        times.append(time.perf_counter() - began)
    return min(times)
