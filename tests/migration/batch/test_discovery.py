import shutil

from migration.batch.discovery import discover
from tests.support.cases import DATA, Case


def test_discovery_pairs_weights_and_ignores_other_files(tree):
    assert {(str(job.relative), job.weights and job.weights.name) for job in discover([tree], tree.parent / "new")} == {
        ("broken.keras", None),
        ("k224-sgd/model.keras", None),
        ("k231-json-functional/model.keras", "weights.h5"),
        ("tf210-savedmodel-classifier/saved_model.keras", None),
        ("tf215-sgd-keras/model.keras", None),
    }
    assert tree / "tf215-sgd-keras" / "model.keras3.keras" in [job.relative for job in discover([tree])]


def test_json_that_only_resembles_an_architecture_is_ignored(tmp_path):
    (tmp_path / "settings.json").write_text('{"class_name": "Trainer", "config": 5}')
    assert discover([tmp_path]) == []


def test_numbers_in_the_names_of_files_and_checkpoints_stay(tmp_path):
    shutil.copyfile(Case("k224-sgd").source, tmp_path / "whole.01-0.53")
    folder = min(DATA.glob("resume/*/weights.ckpt.index")).parent
    shutil.copy(folder / "model.json", tmp_path)
    for prefix in ("ckpt.01-0.53", "ckpt.01-0.54"):
        for part in folder.glob("weights.ckpt.*"):
            shutil.copyfile(part, tmp_path / part.name.replace("weights.ckpt", prefix))
    names = [job.relative.name for job in discover([tmp_path])]
    assert names == ["whole.01-0.53.keras", "ckpt.01-0.53.keras", "ckpt.01-0.54.keras"]
