import pytest

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.mtcm.selector import load_selector
from tests.mtcm.stage import WordAppearance


@pytest.fixture(scope="session")
def text_folder():
    return find(ModelConfig.text_model, "text_model").folder


@pytest.fixture(scope="session")
def selector(text_folder):
    """The shipped weights and the real text encoder."""
    return load_selector(WordAppearance(), text_folder)
