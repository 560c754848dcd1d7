"""Answers requests on an old stack, one line of JSON each, since a stack takes long to start.

usage: OLD_PYTHON -m conformance.old.server keras|tf.keras FIRST_LINE
"""

import gc
import importlib
import json
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Dict, Optional, Tuple

from .building import Names, Script, names_for
from .recording import record
from .resuming import resume

if TYPE_CHECKING:
    from .wire import Request

_SOURCES_IN_A_GRAPH = 50
"""A graph gets slower with all that is made in it."""


def imported(library: str) -> Tuple[ModuleType, Optional[ModuleType]]:
    tf = None if os.environ.get("KERAS_BACKEND") == "theano" else importlib.import_module("tensorflow")
    return tf.keras if tf and library == "tf.keras" else importlib.import_module("keras"), tf


def start_afresh(keras: ModuleType, tf: Optional[ModuleType]) -> None:
    """The optimization of graphs is turned off: it changes no result, and takes far longer than a few steps."""
    if tf is None:
        return
    keras.backend.clear_session()
    if getattr(tf, "executing_eagerly", bool)():
        if not tf.__version__.startswith("2.0."):  # There, `fit` would lose its iterator.
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        return
    if not hasattr(tf, "Session"):
        keras, tf = tf.compat.v1.keras, tf.compat.v1
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.place_pruned_graph = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    if hasattr(getattr(config.graph_options, "rewrite_options", None), "disable_meta_optimizer"):
        config.graph_options.rewrite_options.disable_meta_optimizer = True
    keras.backend.set_session(tf.Session(config=config))


def works(source: str, names: Names) -> bool:
    try:
        Script(names).value(source)
    except Exception:
        return False
    return True


def answer(request: "Request", keras: ModuleType, tf: Optional[ModuleType]) -> Dict[str, object]:
    start_afresh(keras, tf)
    names = names_for(keras, tf)
    if "sources" in request:
        known = []
        for index, source in enumerate(request["sources"]):
            known += [source] if works(source, names) else []
            if index % _SOURCES_IN_A_GRAPH == 0:
                start_afresh(keras, tf)
        return {"known": known}
    if tf and getattr(tf, "executing_eagerly", bool)():
        tf.config.experimental_run_functions_eagerly(request["eager"])
    try:
        if "begun" in request:
            return resume(request["design"], names, request["folder"], request["begun"])
        return record(request["design"], names, request["folder"])
    except Exception as error:  # That the stack cannot train or save a design is an answer.
        return {"error": "{}: {}".format(type(error).__name__, str(error).strip()[-400:])}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Old libraries print.
    keras, tf = imported(sys.argv[1])
    Script(names_for(keras, tf)).run(sys.argv[2])
    gc.set_threshold(50000)
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line), keras, tf)), file=answers, flush=True)


if __name__ == "__main__":
    main()
