"""The preprocessing layers. Augmentation is random in training, so it only predicts."""

from collections.abc import Iterator

from conformance.design import Form, Values
from conformance.grid.cell import REFUSED, Cell, cells

_MODES = "output_mode='one_hot' | output_mode='multi_hot' | output_mode='count'"
_FILLS = "fill_mode='constant', fill_value=1.0 | interpolation='nearest' | seed=1"


def _images() -> Iterator[Cell]:
    image = Form.IMAGE
    yield from cells("P.Rescaling", Form.SEQUENCE, "0.5", "offset=-1.0")
    yield Cell("P.Rescaling([1.0, 2.0, 3.0, 4.0])", image)
    methods = [f"interpolation={name!r}" for name in "nearest bicubic area lanczos3 lanczos5".split()] + [
        "!interpolation='gaussian'"
    ]
    for size in ("3, 4", "8, 7"):
        yield from cells("P.Resizing", image, size, " | ".join([*methods, "crop_to_aspect_ratio=True"]), trains=False)
    yield Cell("P.Resizing(7, 4)", image)
    yield from (Cell(f"P.CenterCrop({size})", image) for size in ("2, 3", "4, 4"))
    yield from (Cell(f"P.CenterCrop({size})", image, apart="larger crop") for size in ("7, 7", "3, 8"))
    statistics = "mean=[0.0, 1.0, 2.0, 3.0], variance=[1.0, 2.0, 0.5, 0.3]"
    yield from cells("P.Normalization", Form.SEQUENCE, statistics, "invert=True")
    yield Cell("P.Normalization(axis=None, mean=1.0, variance=2.0)", Form.SEQUENCE)
    for axis in ("-1", "1", "(1, 2)", "None"):
        yield Cell(f"adapted(P.Normalization(axis={axis}), np.arange(60.0).reshape(3, 5, 4) % 7)", Form.SEQUENCE)
    for name, base, variants in (
        ("Brightness", "0.2", "value_range=(0, 1)"),
        ("Contrast", "0.2", "seed=1"),
        ("Crop", "3, 4", "seed=1"),
        ("Flip", "", "mode='horizontal'"),
        ("Rotation", "0.2", _FILLS),
        ("Translation", "0.2, 0.1", _FILLS),
        ("Zoom", "0.2", f"width_factor=0.1 | {_FILLS}"),
    ):
        yield from cells(f"P.Random{name}", image, base, variants, trains=False)
    yield from (Cell(f"P.Random{name}(0.2)", image, trains=False, apart=REFUSED) for name in ("Height", "Width"))


def _tables() -> Iterator[Cell]:
    def on(values: Values, name: str, base: str, variants: str = "", form: Form = Form.VECTOR) -> Iterator[Cell]:
        return cells(f"P.{name}", form, base, variants, values, trains=False, apart=name)

    lookup = f"num_oov_indices=2 | {_MODES} | output_mode='multi_hot', max_tokens=9, pad_to_max_tokens=True"
    lookup += " | output_mode='tf_idf', idf_weights=[0.5, 1.0, 2.0]"
    yield from on(Values.TOKENS, "CategoryEncoding", "7", _MODES)
    yield from on(Values.TOKENS, "CategoryEncoding", "7", "output_mode='count'", Form.SEQUENCE)
    yield from on(Values.REAL, "Discretization", "[-0.5, 0.0, 1.0]", "output_mode='multi_hot' | output_mode='count'")
    yield from on(Values.TOKENS, "Hashing", "5", f"mask_value=1 | salt=3 | salt=[1, 2] | {_MODES}")
    yield from on(Values.WORDS, "Hashing", "5", "mask_value='' | salt=3")
    yield Cell("lambda x: P.HashedCrossing(5)((x, x))", Form.VECTOR, Values.TOKENS, "P.HashedCrossing", trains=False)
    numbers = "mask_token=0 | mask_value=0 | oov_token=-5 | invert=True"
    yield from on(Values.TOKENS, "IntegerLookup", "vocabulary=[5, 2, 3]", f"{lookup} | {numbers}")
    words = "mask_token='' | mask_token=None | oov_token='?'"
    yield from on(Values.WORDS, "StringLookup", "vocabulary=['b', 'a', 'é b']", f"{lookup} | {words}")
    yield from on(Values.TOKENS, "StringLookup", "vocabulary=['b', 'a', 'c'], invert=True")
    text = "['a b c', 'b, B d!', 'é b a']"
    for arguments in (
        "output_sequence_length=3",
        "output_sequence_length=3, standardize=None, max_tokens=4",
        "output_sequence_length=3, standardize='lower', split='character'",
        "output_sequence_length=3, split=None",
        "output_sequence_length=4, ngrams=2",
        *(f"output_mode={mode!r}" for mode in ("binary", "multi_hot", "count", "tf-idf", "tf_idf")),
        "output_mode='count', max_tokens=9, pad_to_max_tokens=True",
    ):
        layer = f"adapted(P.TextVectorization({arguments}), np.array({text})[:, None])"
        yield Cell(layer, Form.VECTOR, Values.WORDS, trains=False, apart="TextVectorization")


TABLES = frozenset({"IntegerLookup", "StringLookup", "TextVectorization"})
"""The `apart` of the cells that hold a vocabulary, which an H5 file did not keep in every release."""


def preprocessing_cells() -> Iterator[Cell]:
    yield from _images()
    yield from _tables()
