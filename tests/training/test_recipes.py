import pytest

from maskstream_core.datasets.files import DataError
from maskstream_core.training.recipe_files import SHIPPED, read_recipe
from tests.evaluation.layouts import resave_as_notepad


@pytest.mark.parametrize(("name", "length", "gamma"), [("ytvis19", 8, 0.1), ("ytvis21", 8, 0.1), ("ovis", 10, 0.05)])
def test_the_papers_recipes(name, length, gamma):
    recipe = read_recipe(f"minqvis-{name}")
    assert (recipe.clip_length, recipe.losses.gamma) == (length, gamma)
    assert (recipe.schedule.steps, recipe.schedule.batch_size) == (16_000, 16)
    assert "coco" in str(recipe.stills.annotations)


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.toml")))
def test_a_file_that_extends_a_shipped_recipe_changes_only_what_it_names(tmp_path, name):
    path = tmp_path / "mine.toml"
    path.write_text(f'extends = "{name}"\nseed = 77\n')
    resave_as_notepad(path)
    assert read_recipe(str(path)) == read_recipe(name).model_copy(update={"seed": 77})


def test_overrides_need_no_quotes():
    recipe = read_recipe("minqvis-ovis", ["schedule.steps=5", "base=my models/r50", "size=[64, 96]"])
    assert (recipe.schedule.steps, recipe.schedule.batch_size) == (5, 16)
    assert (recipe.base, recipe.size) == ("my models/r50", (64, 96))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "minqvis-ovis"\nschedule.step = 5', r"schedule\.step: Extra"),
        ('extends = "minqvis-ovis"\nsize = [100, 64]', "multiple of 32"),
        ('extends = "minqvis-ovs"', "shipped recipe .*minqvis-ovis"),
        ('extends = "mine.toml"', "extends itself"),
        ("seed = 1", "`method` must be one of"),
        ("seed = 1\nmethod = minqvis", "line 2"),
    ],
)
def test_a_faulty_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(DataError, match=message):
        read_recipe(str(tmp_path / "mine.toml"))
