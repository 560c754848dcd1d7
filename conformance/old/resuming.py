"""Loads a model on an old stack and trains it on. Most files that people keep were written after such a load."""

from contextlib import suppress
from typing import TYPE_CHECKING, Dict
from unittest import mock

from .building import Names, Script
from .race import without_race
from .recording import Recorder, write_down

if TYPE_CHECKING:
    from tf_keras import Model

    from .wire import Begun, Design


def resume(design: "Design", names: Names, folder: str, begun: "Begun") -> Dict[str, object]:
    script = Script(names)
    model_class, tf = script.value("Model"), script.value("tf")
    compile_model = model_class.compile

    def compile_without_race(model: "Model", *args: object, **kwargs: object) -> None:
        """Loading makes the updates at once, to have a place for their state."""
        compile_model(model, *args, **kwargs)
        if tf and not hasattr(model.optimizer, "apply_gradients"):
            without_race(model.optimizer, tf)

    if "addons()" in repr(design):
        with suppress(ImportError):  # Then loading fails, and says why.
            script.run("addons()")
    with mock.patch.object(model_class, "compile", compile_without_race):
        script.run("model = keras.models.load_model({!r}, dict(K=K, tf=tf, np=np, math=math))".format(begun["path"]))
    for line in begun["edit"]:
        script.run(line)
    recorder = Recorder(design, script, begun["inputs"], begun["kept"])
    if begun["edit"]:
        recorder.compile()
    recorder.train()
    return write_down(recorder, folder)
