"""From a configuration to a working engine. The only place that knows which models there are."""

from maskstream_core.checkpoints import Checkpoint, find
from maskstream_core.config import ModelConfig
from maskstream_core.engine import Engine
from maskstream_core.interfaces import Models, Segmenter
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.models.detr import DetrSegmenter
from maskstream_core.models.sam_model import SamMaskModel
from maskstream_core.models.siglip import Siglip
from maskstream_core.mtcm.selector import load_selector
from maskstream_core.runtime import Runtime
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import SHIPPED


def load_engine(config: ModelConfig) -> Engine:
    runtime = Runtime(config.device, compile_graphs=config.runtime == "auto")
    engine = Engine(load_models(config, runtime))
    runtime.on_batch = lambda size: engine.observer("batch_size", size)
    return engine


def load_models(config: ModelConfig, runtime: Runtime) -> Models:
    # Everything is found before anything is compiled, so that a missing model is reported at once.
    detector = find(config.segmenter_model, "segmenter_model")
    masks = find(config.mask_model, "mask_model")
    siglip = find(config.appearance_model, "appearance_model")
    text = find(config.text_model, "text_model")
    selector = find(config.selector_model or str(SHIPPED), "selector_model")
    head = find(config.head_model, "head_model") if config.head_model else None

    if (kind := masks.config().get("model_type")) != "sam2_video":
        raise ModelUnavailableError(f"The mask model {masks.name} is a {kind} model. It must be a SAM 2 video model.")

    appearance = Siglip(siglip, runtime)
    return Models(
        segmenter=_segmenter(detector, head, runtime),
        mask_model=SamMaskModel(masks, runtime),
        appearance=appearance,
        selector=load_selector(appearance, text.folder, selector.folder),
        checkpoints={
            "segmenter": detector.name,
            "masks": masks.name,
            "appearance": siglip.name,
            "text": text.name,
            "selector": config.selector_model or "maskstream/mtcm",
        },
        fingerprint=" ".join(part.fingerprint for part in (detector, head, masks, siglip, text, selector) if part),
        device=str(runtime.device),
        parallelism=max(2, runtime.batcher.limit),
    )


def _segmenter(checkpoint: Checkpoint, head: Checkpoint | None, runtime: Runtime) -> Segmenter:
    kind = checkpoint.config().get("model_type")
    if kind == "detr":
        return DetrSegmenter(checkpoint, runtime, TrackingHead.load(head.folder) if head else None)
    if kind == "mask2former":
        from maskstream_core.models.mask2former import Mask2FormerSegmenter

        return Mask2FormerSegmenter(checkpoint.folder, str(runtime.device))
    raise ModelUnavailableError(
        f"The segmenter {checkpoint.name} is a {kind} model. It must be a DETR or a Mask2Former."
    )
