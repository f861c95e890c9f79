"""From a configuration to a working engine. The only place that knows which models there are."""

from maskstream_core.checkpoints import Checkpoint, find
from maskstream_core.config import ModelConfig
from maskstream_core.engine import Engine
from maskstream_core.grounding.grounder import LearnedGrounder
from maskstream_core.grounding.scorers import SCORERS_FILE, load_scorers
from maskstream_core.grounding.vocabulary import VOCABULARY_FILE, Vocabulary
from maskstream_core.interfaces import Appearance, Models, RegionModel, Segmenter
from maskstream_core.language.parsing import Parser
from maskstream_core.language.reading import Language
from maskstream_core.minqvis import scorers as tracking
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.settings import PAPER
from maskstream_core.models.detr import DetrSegmenter
from maskstream_core.models.owl import Owl
from maskstream_core.models.sam_model import SamMaskModel
from maskstream_core.models.siglip import Siglip
from maskstream_core.mtcm.agreement import Matcher
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.runtime import Runtime
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import SHIPPED, own_or_shipped


def load_engine(config: ModelConfig) -> Engine:
    runtime = runtime_for(config)
    engine = Engine(load_models(config, runtime), PAPER if config.tracker == "paper" else None)
    runtime.on_batch = lambda size: engine.observer("batch_size", size)
    return engine


def load_models(config: ModelConfig, runtime: Runtime) -> Models:
    # Everything is found before anything is compiled, so that a missing model is reported at once.
    masks = _of_kind(find(config.mask_model, "mask_model"), "sam2_video", "mask model", "a SAM 2 video model")
    text = find(config.text_model, "text_model")
    selector = find(config.selector_model or str(SHIPPED), "selector_model")
    if not any((selector.folder / file.name).exists() for file in SHIPPED.glob("*.safetensors")):
        raise ModelUnavailableError(f"{selector.name} holds no weights that `maskstream train` wrote for sentences.")
    detector, head, owl, siglip = eyes = _find_eyes(config)

    segmenter, regions, appearance = _loaded(*eyes, runtime)
    language = Language(text.folder, selector.folder)
    vocabulary = Vocabulary.load(own_or_shipped(selector.folder, VOCABULARY_FILE), appearance, regions)
    scorers = load_scorers(own_or_shipped(selector.folder, SCORERS_FILE))
    return Models(
        segmenter=segmenter,
        mask_model=SamMaskModel(masks, runtime),
        appearance=appearance,
        grounder=LearnedGrounder(Parser(language, segmenter.labels), regions, appearance, vocabulary, scorers),
        selector=MtcmSelector(MTCM.load(selector.folder), language, Matcher(vocabulary, appearance)),
        checkpoints={
            "segmenter": detector.name,
            "masks": masks.name,
            "appearance": siglip.name,
            "grounding": owl.name,
            "text": text.name,
            "selector": config.selector_model or "maskstream/mtcm",
        },
        fingerprint=" ".join(own.fingerprint for own in (detector, head, masks, siglip, owl, text, selector)),
        device=str(runtime.device),
        parallelism=max(2, runtime.batcher.limit),
        scorers=tracking.load_scorers(own_or_shipped(head.folder, tracking.SCORERS_FILE)),
    )


def load_eyes(config: ModelConfig, runtime: Runtime) -> tuple[Segmenter, RegionModel, Appearance]:
    """The models that say what is in a picture."""
    return _loaded(*_find_eyes(config), runtime)


def _loaded(
    detector: Checkpoint, head: Checkpoint, owl: Checkpoint, siglip: Checkpoint, runtime: Runtime
) -> tuple[Segmenter, RegionModel, Appearance]:
    return _segmenter(detector, head, runtime), Owl(owl, runtime), Siglip(siglip, runtime)


def runtime_for(config: ModelConfig) -> Runtime:
    return Runtime(config.device, compile_graphs=config.runtime == "auto")


def _find_eyes(config: ModelConfig) -> tuple[Checkpoint, Checkpoint, Checkpoint, Checkpoint]:
    return (
        find(config.segmenter_model, "segmenter_model"),
        find(config.head_model or str(SHIPPED / "detr-head"), "head_model"),
        _of_kind(find(config.grounding_model, "grounding_model"), "owlvit", "grounding model", "an OWL-ViT"),
        find(config.appearance_model, "appearance_model"),
    )


def _of_kind(checkpoint: Checkpoint, kind: str, role: str, wanted: str) -> Checkpoint:
    if (actual := checkpoint.config().get("model_type")) != kind:
        raise ModelUnavailableError(f"The {role} {checkpoint.name} is a {actual} model. It must be {wanted}.")
    return checkpoint


def _segmenter(checkpoint: Checkpoint, head: Checkpoint, runtime: Runtime) -> Segmenter:
    kind = checkpoint.config().get("model_type")
    if kind == "detr":
        return DetrSegmenter(checkpoint, runtime, TrackingHead.load(head.folder))
    if kind == "mask2former":
        from maskstream_core.models.mask2former import Mask2FormerSegmenter

        return Mask2FormerSegmenter(checkpoint.folder, str(runtime.device))
    raise ModelUnavailableError(
        f"The segmenter {checkpoint.name} is a {kind} model. It must be a DETR or a Mask2Former."
    )
