"""What a SavedModel holds of stock layers beyond their configs: the penalties and calls, and the states of RNNs."""

from collections import Counter

from legacy_opt.files import repeated_layers
from legacy_opt.files.containers.saved_model import SavedVariables
from legacy_opt.files.findings import Problem
from legacy_opt.files.graphs.saved_layers import SavedLayers
from legacy_opt.files.source import Source
from legacy_opt.files.weights.weight import Weight, some_names


def read(source: Source, store: SavedVariables) -> None:
    """Call this once the weights are bound."""
    saved = SavedLayers(store)
    stock = {node: weight for node, weight in store.bound.items() if weight.learnable is not None}
    if saved.has_traces(0):
        _compare_penalties(source, saved.penalized_variables(), stock)
        source.findings.gap(*repeated_layers.traced(source.model, store.find_model(source.model), store, saved))
    for node in store.graph.paths:
        states = saved.states_of(node)
        if any(state.read().any() for state in states) and (own := store.graph.below(node) & stock.keys()):
            source.rnn_states[stock[min(own)]] = states


def _compare_penalties(source: Source, applied: Counter[int], stock: dict[int, Weight]) -> None:
    if added := [weight for node, weight in stock.items() if applied[node] > weight.penalized]:
        cause = (
            f"A penalty from `add_loss(lambda: ...)` is in no config, and is left out. It was on {some_names(added)}."
        )
        remedy = "Give the model from your code, with --build FILE.py:NAME."
        source.findings.gap(Problem(cause, remedy, training_only=True))
    if idle := [weight for node, weight in stock.items() if applied[node] < weight.penalized]:
        source.findings.note(
            f"The regularizers of {some_names(idle)} did not apply in the saved run, as happens when they are assigned "
            "to a built layer. They apply now, as they did after Keras's own `load_model`."
        )
