"""Loads a model on an old stack and trains it on. Most files that people keep were written after such a load."""

from contextlib import suppress
from typing import TYPE_CHECKING, Dict

from .building import Names, Script
from .race import compiling_without_race
from .recording import Recorder, write_down

if TYPE_CHECKING:
    from .wire import Begun, Design


def resume(design: "Design", names: Names, folder: str, begun: "Begun") -> Dict[str, object]:
    script = Script(names)
    if "addons()" in repr(design):
        with suppress(ImportError):  # Then loading fails, and says why.
            script.run("addons()")
    with compiling_without_race(script.value("Model"), script.value("tf")):
        script.run("model = keras.models.load_model({!r}, dict(K=K, tf=tf, np=np, math=math))".format(begun["path"]))
    for line in begun["edit"]:
        script.run(line)
    recorder = Recorder(design, script, begun["inputs"], begun["kept"])
    if begun["edit"]:
        recorder.compile()
    recorder.train()
    return write_down(recorder, folder)
