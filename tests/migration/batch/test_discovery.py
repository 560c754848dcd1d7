from migration.batch.discovery import discover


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
