"""The feature columns of a DenseFeatures layer, as far as they have no weights, hashes or functions."""

import math

from legacy_opt.files.config.layer_shapes import Settings


class UnknownColumnError(Exception):
    """Its message names the column's class."""


def _numbers(stored: object) -> Settings:
    match stored:
        case {"class_name": "NumericColumn", "config": {"key": str(key), "shape": [*shape], "normalizer_fn": None}}:
            if all(type(size) is int for size in shape):
                return {"key": key, "width": math.prod(shape)}
    raise UnknownColumnError(_class_of(stored))


def _class_of(stored: object) -> str:
    name = stored.get("class_name") if isinstance(stored, dict) else stored
    return "NumericColumn with a function" if name == "NumericColumn" else str(name)


def _named(stored: object) -> tuple[str, Settings]:
    match stored:
        case {"class_name": "BucketizedColumn", "config": {"source_column": source, "boundaries": [*edges]}}:
            column = _numbers(source)
            return f"{column['key']}_bucketized", column | {
                "boundaries": edges,
                "width": column["width"] * (len(edges) + 1),
            }
        case {"class_name": "IndicatorColumn", "config": {"categorical_column": inner}}:
            name, column = _categories(inner)
            return f"{name}_indicator", column
    return _numbers(stored)["key"], _numbers(stored)


def _categories(stored: object) -> tuple[str, Settings]:
    match stored:
        case {
            "class_name": "IdentityCategoricalColumn",
            "config": {"key": str(key), "number_buckets": int(count), "default_value": None},
        }:
            return key, {"key": key, "classes": count, "width": count}
        case {
            "class_name": "VocabularyListCategoricalColumn",
            "config": {"key": str(key), "vocabulary_list": [_, *_] as words, "default_value": -1, "num_oov_buckets": 0},
        }:
            return key, {"key": key, "vocabulary": words, "width": len(words)}
        case {"class_name": "BucketizedColumn"}:
            return _named(stored)
    raise UnknownColumnError(_class_of(stored))


def columns_of(settings: Settings) -> list[Settings]:
    """In the order of the output, which is that of their names. Raises `UnknownColumnError`."""
    stored = settings.get("feature_columns")
    if not isinstance(stored, list) or not stored:
        raise UnknownColumnError("column that the file does not describe")
    return [column for _, column in sorted(map(_named, stored), key=lambda pair: pair[0])]
