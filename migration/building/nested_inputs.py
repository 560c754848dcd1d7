"""Old Keras ran a nested model on whatever it was given, and Keras 3 holds it to the inputs that it declares.

What arrives after a Lambda shows only while the model is built. So a misfit ends the attempt, and the next one
declares what arrived.
"""

import functools
from collections.abc import Callable
from contextlib import ExitStack

import keras

from legacy_opt.files.config.graph import refs_in
from migration import keras_private
from migration.rules.recipe import InputRecipe, ModelRecipe

_Input = tuple[ModelRecipe, str]
"""A model, and the old name of one of its inputs."""


class _MisfitError(Exception):
    pass


class NestedInputs:
    def __init__(self) -> None:
        self._changed: dict[_Input, InputRecipe] = {}
        self._in_use: dict[_Input, InputRecipe] = {}
        self._before_opening: dict[_Input, InputRecipe] = {}
        self._needing_sizes: set[_Input] = set()
        self._watching = ExitStack()

    def settle(self, attempt: Callable[[], keras.Model]) -> keras.Model:
        """Repeat `attempt`, which takes its inputs from `declared` and gives each nested model to `watch`."""
        while True:
            self._in_use = dict(self._changed)
            try:
                with self._watching:
                    return attempt()
            except _MisfitError:
                continue
            except Exception:
                if not self._before_opening:
                    raise
                # Its weights may need those sizes, as after a Flatten. Any other error will come again.
                key, before = self._before_opening.popitem()
                self._changed[key] = before
                self._needing_sizes.add(key)

    def declared(self, recipe: ModelRecipe) -> dict[str, InputRecipe]:
        return recipe.input_layers | {name: found for (model, name), found in self._changed.items() if model is recipe}

    def watch(self, recipe: ModelRecipe, model: keras.Model) -> None:
        self._watching.enter_context(keras_private.showing_inputs(model, functools.partial(self._fit, recipe)))

    def _fit(self, recipe: ModelRecipe, inputs: object) -> None:
        for ref, tensor in zip(refs_in(recipe.inputs), keras.tree.flatten(inputs), strict=False):
            if not isinstance(tensor, keras.KerasTensor):  # A constant, or a wrapper's trace.
                continue
            key = recipe, ref.layer
            # A Sequential without an input takes that of its first call.
            as_given = InputRecipe(f"{recipe.name}_input", (None, *tensor.shape[1:]), tensor.dtype, tensor.sparse)
            before = self._in_use.get(key) or recipe.input_layers.get(ref.layer) or as_given
            fitted = _fitted(before, as_given, conforms=recipe.conforms_inputs, is_in_use=key in self._in_use)
            if fitted == before and key not in self._needing_sizes and (fitted := _opened(before, as_given)) != before:
                self._before_opening[key] = before
            if fitted != before:
                self._changed[key] = fitted
                raise _MisfitError
            self._in_use[key] = before


def _fitted(declared: InputRecipe, given: InputRecipe, *, conforms: bool, is_in_use: bool) -> InputRecipe:
    """An input that serves another call already keeps its rank, and gives up the sizes in which the calls differ."""
    wanted, shape = declared.batch_shape or (), given.batch_shape or ()
    if len(wanted) == len(shape):
        sizes = [
            want if want is None or size in (None, want) else (None if is_in_use else size)
            for want, size in zip(wanted, shape, strict=True)
        ]
        declared = declared._replace(batch_shape=tuple(sizes))
    elif not is_in_use:
        is_conformed = conforms and abs(len(wanted) - len(shape)) == 1 and max(wanted, shape, key=len)[-1] == 1
        declared = declared if is_conformed else declared._replace(batch_shape=shape)
    would_be_cut = keras.backend.is_float_dtype(given.dtype) and not keras.backend.is_float_dtype(declared.dtype)
    return declared._replace(dtype=given.dtype) if would_be_cut and not conforms else declared


def _opened(declared: InputRecipe, given: InputRecipe) -> InputRecipe:
    """Without the sizes that the caller leaves open."""
    wanted, shape = declared.batch_shape or (), given.batch_shape or ()
    if len(wanted) != len(shape):
        return declared
    sizes = [None if size is None else want for want, size in zip(wanted[1:], shape[1:], strict=True)]
    return declared._replace(batch_shape=(wanted[0], *sizes))
