"""The table of old stacks. Each pins every package that it needs, and pip resolves nothing."""

import platform
from dataclasses import dataclass, field, replace

from legacy_opt.errors import MigrationError
from legacy_opt.files.changes import Version
from legacy_opt.files.origin import Origin, parse_version


@dataclass(frozen=True)
class Stack:
    """A Python with one old Keras.

    Attributes:
        name: Such as `tf24`, `k224` or `k224-theano`. Recordings carry it.
        origin: The release that the files it writes come from.
        pythons: The versions of Python that its wheels fit, the one of its time first. Empty if any does.
        packages: Lines of a requirements file, each with `==`.
        base: For standalone Keras or an early Addons, the stack whose packages it adds to, and so shares.
        variables: The environment variables that it runs with.
    """

    name: str
    title: str
    origin: Origin
    pythons: tuple[str, ...]
    packages: tuple[str, ...]
    base: "Stack | None" = None
    variables: dict[str, str] = field(default_factory=dict, compare=False)


def _pins(*groups: str) -> tuple[str, ...]:
    """The requirements in `groups`. A later pin of a package replaces an earlier one."""
    return tuple({pin.partition("==")[0]: pin for group in groups for pin in group.split()}.values())


def _digits(version: Version) -> str:
    return "".join(map(str, version))


# TensorFlow

_NUMERICS_2018 = "numpy==1.16.6 scipy==1.5.4 h5py==2.10.0 pyyaml==5.4.1 six==1.16.0"
_TF1 = (
    f"{_NUMERICS_2018} protobuf==3.17.3 absl-py==0.15.0 astor==0.8.1 gast==0.2.2 termcolor==1.1.0 wrapt==1.14.1 "
    "keras-applications==1.0.8 keras-preprocessing==1.1.2 google-pasta==0.2.0 opt-einsum==3.3.0"
)
_TF20 = f"{_TF1} numpy==1.18.5 typeguard==2.13.3"
_TF22 = f"{_TF20} gast==0.3.3 astunparse==1.6.3"
_TF24 = f"{_TF22} numpy==1.19.5 flatbuffers==1.12 typing-extensions==4.5.0 termcolor==2.3.0"
_TF25 = f"{_TF24} gast==0.4.0 h5py==3.1.0 protobuf==3.19.6 absl-py==1.4.0 packaging==23.2"
_REQUESTS = "requests==2.31.0 urllib3==2.0.7 idna==3.7 certifi==2024.7.4 charset-normalizer==3.3.2"
_TF28 = f"{_TF25} {_REQUESTS} numpy==1.23.5 scipy==1.10.1 h5py==3.8.0 pyyaml==6.0.1"
_TF212 = f"{_TF28} protobuf==4.23.4 flatbuffers==23.5.26"
_TF216 = f"{_TF212} numpy==1.26.4 h5py==3.11.0 keras==3.3.3 namex==0.0.8 optree==0.11.0 rich==13.7.1 pygments==2.18.0"


def _build_of(release: Version) -> str:
    """The package that has this release of TensorFlow for this machine, without CUDA where there is a choice."""
    if platform.machine() == "aarch64":
        return "tensorflow-cpu-aws" if (2, 9) <= release < (2, 16) else "tensorflow"
    if platform.machine() == "arm64":
        return "tensorflow-macos" if release < (2, 16) else "tensorflow"
    if platform.system() == "Windows" and (2, 10) <= release < (2, 19):
        return "tensorflow-intel"
    return "tensorflow-cpu" if release >= (2, 1) else "tensorflow"


def _addons_pin(version: str) -> str:
    return f'tensorflow-addons=={version}; platform_machine in "x86_64 AMD64"'


def _tensorflow(version: str, pythons: str, packages: str, addons: str | None = None) -> Stack:
    release = parse_version(version)[:2]
    pins = _pins(packages, f"{_build_of(release)}=={version}")
    if addons:
        pins += (_addons_pin(addons),)
    variables = {"TF_USE_LEGACY_KERAS": "1"} if release >= (2, 16) else {}
    title = f"TensorFlow {version}" + (" with tf_keras" if variables else "")
    origin = Origin(".".join(map(str, release)), release)
    return Stack(f"tf{_digits(release)}", title, origin, tuple(pythons.split()), pins, None, variables)


_TF_KERAS = (
    *(
        _tensorflow(version, "3.6", _TF1)
        for version in "1.4.1 1.5.1 1.6.0 1.7.1 1.8.0 1.9.0 1.10.1 1.11.0 1.12.3".split()
    ),
    _tensorflow("1.13.2", "3.7 3.6", f"{_TF1} tensorflow-estimator==1.13.0 mock==4.0.3"),
    _tensorflow("1.14.0", "3.7 3.6", f"{_TF1} tensorflow-estimator==1.14.0"),
    _tensorflow("1.15.5", "3.7 3.6", f"{_TF1} numpy==1.18.5 tensorflow-estimator==1.15.1"),
    _tensorflow("2.0.4", "3.7 3.6", f"{_TF20} tensorflow-estimator==2.0.1", "0.6.0"),
    _tensorflow("2.1.4", "3.7 3.6", f"{_TF20} tensorflow-estimator==2.1.0", "0.9.1"),
    _tensorflow("2.2.3", "3.7 3.8", f"{_TF22} tensorflow-estimator==2.2.0", "0.11.2"),
    _tensorflow("2.3.4", "3.7 3.8", f"{_TF22} tensorflow-estimator==2.3.0", "0.13.0"),
    _tensorflow("2.4.4", "3.8 3.7", f"{_TF24} tensorflow-estimator==2.4.0", "0.14.0"),
    _tensorflow(
        "2.5.3", "3.8 3.9", f"{_TF25} tensorflow-estimator==2.5.0 keras-nightly==2.5.0.dev2021032900", "0.15.0"
    ),
    _tensorflow("2.6.5", "3.8 3.9", f"{_TF25} tensorflow-estimator==2.6.0 keras==2.6.0 tensorboard==2.6.0", "0.16.1"),
    _tensorflow("2.7.4", "3.9 3.8", f"{_TF25} tensorflow-estimator==2.7.0 keras==2.7.0 tensorboard==2.7.0", "0.17.1"),
    _tensorflow("2.8.4", "3.9 3.10 3.8", f"{_TF28} tensorflow-estimator==2.8.0 keras==2.8.0", "0.18.0"),
    _tensorflow("2.9.3", "3.9 3.10 3.8", f"{_TF28} tensorflow-estimator==2.9.0 keras==2.9.0", "0.19.0"),
    _tensorflow("2.10.1", "3.9 3.10 3.8", f"{_TF28} flatbuffers==23.5.26 keras==2.10.0", "0.19.0"),
    _tensorflow("2.11.1", "3.9 3.10 3.8", f"{_TF28} flatbuffers==23.5.26 keras==2.11.0", "0.21.0"),
    _tensorflow("2.12.1", "3.11 3.10 3.9", f"{_TF212} keras==2.12.0", "0.22.0"),
    _tensorflow("2.13.1", "3.11 3.10 3.9", f"{_TF212} keras==2.13.1", "0.23.0"),
    _tensorflow("2.14.1", "3.11 3.10 3.9", f"{_TF212} keras==2.14.0 ml-dtypes==0.2.0", "0.23.0"),
    _tensorflow("2.15.1", "3.11 3.10 3.9", f"{_TF212} keras==2.15.0 ml-dtypes==0.3.2", "0.23.0"),
    _tensorflow("2.16.2", "3.11 3.10 3.9", f"{_TF216} tf-keras==2.16.0 ml-dtypes==0.3.2"),
    _tensorflow("2.17.1", "3.11 3.10 3.9", f"{_TF216} tf-keras==2.17.0 ml-dtypes==0.4.1"),
    _tensorflow("2.18.1", "3.11 3.10 3.9", f"{_TF216} tf-keras==2.18.0 ml-dtypes==0.5.1"),
    _tensorflow("2.19.1", "3.11 3.10 3.9", f"{_TF216} tf-keras==2.19.0 ml-dtypes==0.5.1"),
    _tensorflow("2.20.0", "3.11 3.10 3.9", f"{_TF216} tf-keras==2.20.1 ml-dtypes==0.5.1 protobuf==5.29.5"),
    _tensorflow("2.21.0", "3.11 3.10", f"{_TF216} tf-keras==2.21.0 ml-dtypes==0.5.1 protobuf==6.33.0"),
    _tensorflow(
        "2.22.1",
        "3.11",
        f"{_TF216} tf-keras==2.22.0 ml-dtypes==0.7.0 numpy==2.2.6 scipy==1.15.3 h5py==3.14.0 protobuf==7.37.1",
    ),
)
_BY_RELEASE = {stack.origin.tensorflow: stack for stack in _TF_KERAS}

_EARLY_ADDONS: dict[Version, str] = {(0, 7): "0.9.1", (0, 8): "0.9.1", (0, 9): "0.9.1", (0, 10): "0.10.0"}
"""For the releases that compute otherwise than later ones. 0.7 and 0.8 need a TensorFlow that was built for CUDA."""


def _beside_addons(base: Stack, release: Version | None) -> Stack:
    version = _EARLY_ADDONS.get(release or ())
    was_of_its_time = (2, 1) <= (base.origin.tensorflow or ()) < (2, 5)
    if version is None or not was_of_its_time or _addons_pin(version) in base.packages:
        return base
    release = parse_version(version)[:2]
    name, title = f"{base.name}-tfa{_digits(release)}", f"{base.title} with Addons {version}"
    origin = replace(base.origin, addons=release)
    return Stack(name, title, origin, base.pythons, (_addons_pin(version),), base, base.variables)


# Standalone Keras

_BEFORE_TF_KERAS = _tensorflow("0.12.1", "3.6", _TF1)
_BEFORE_CONSTRAINTS = _tensorflow("1.3.0", "3.6", _TF1)
_SETS_CONSTRAINTS = (2, 0, 7)
"""This Keras assigns a variable's `constraint`, which TensorFlow 1.4 made read-only."""
# Without a compiler, Theano runs the Python form of each operation. One check would forbid that for convolutions,
# and what Theano 0.9 puts in their place ignores a dilation.
_EXCLUDED = "AbstractConvCheck:local_conv2d_cpu:local_conv2d_gradweight_cpu:local_conv2d_gradinputs_cpu"
_THEANO_VARIABLES = {
    "KERAS_BACKEND": "theano",
    "THEANO_FLAGS": f"cxx=,optimizer=fast_compile,optimizer_excluding={_EXCLUDED}",
}
_THEANO = Stack("theano", "Theano 1.0.5", Origin(None, None), ("3.7", "3.6"), _pins(_NUMERICS_2018, "theano==1.0.5"))
_EARLY_THEANO = Stack("theano09", "Theano 0.9.0", Origin(None, None), ("3.6",), _pins(_NUMERICS_2018, "theano==0.9.0"))
_STANDALONE_RELEASES = (
    "1.2.2 2.0.0 2.0.1 2.0.2 2.0.3 2.0.4 2.0.5 2.0.6 2.0.7 2.0.8 2.0.9 2.1.0 2.1.1 2.1.2 2.1.3 2.1.4 2.1.5 2.1.6 "
    "2.2.0 2.2.1 2.2.2 2.2.3 2.2.4 2.2.5 2.3.0 2.3.1"
).split()
_COMPANIONS = {
    "2.2.0": "keras-applications==1.0.2 keras-preprocessing==1.0.1",
    "2.2.1": "keras-applications==1.0.4 keras-preprocessing==1.0.2",
    "2.2.2": "keras-applications==1.0.4 keras-preprocessing==1.0.2",
    **dict.fromkeys(
        ("2.2.3", "2.2.4", "2.2.5", "2.3.0", "2.3.1"), "keras-applications==1.0.8 keras-preprocessing==1.1.2"
    ),
}


def _last_tensorflow(keras: Version) -> Version:
    if (2, 2) <= keras < (2, 2, 3):  # Later ones cannot be imported beside the keras-applications that these pin.
        return (1, 10)
    return (2, 2) if keras >= (2, 2, 5) else (1, 15)


def _usual_base(keras: Version) -> Stack:
    if keras < (2,):
        return _BEFORE_TF_KERAS
    if keras == _SETS_CONSTRAINTS:
        return _BEFORE_CONSTRAINTS
    return _BY_RELEASE[(1, 4) if keras < (2, 1, 3) else min(_last_tensorflow(keras), (1, 15))]


def _standalone(version: str, base: Stack | None = None) -> Stack:
    release = parse_version(version)
    base = base or _usual_base(release)
    name = f"k{_digits(release)}" + ("" if base is _usual_base(release) else f"-{base.name}")
    if base.origin.tensorflow:
        origin, variables = Origin(version, None, runs_on=base.origin.tensorflow), {"KERAS_BACKEND": "tensorflow"}
    else:
        origin, variables = Origin(version, None, "theano"), _THEANO_VARIABLES
    pins = _pins(f"keras=={version}", _COMPANIONS.get(version, ""))
    return Stack(name, f"Keras {version} on {base.title}", origin, base.pythons, pins, base, variables)


def _bases_for(version: str) -> list[Stack]:
    """What a release of standalone Keras runs on."""
    keras = parse_version(version)
    if keras < (2,):
        return [_BEFORE_TF_KERAS, _EARLY_THEANO]
    if keras == _SETS_CONSTRAINTS:
        return [_BEFORE_CONSTRAINTS, _THEANO]
    last = _last_tensorflow(keras)
    return [*(stack for stack in _TF_KERAS if (stack.origin.tensorflow or ()) <= last), _THEANO]


STACKS = {
    stack.name: stack
    for stack in (
        *_TF_KERAS,
        *(_beside_addons(_BY_RELEASE[2, 2], release) for release in ((0, 9), (0, 10))),
        *(_standalone(version, base) for version in _STANDALONE_RELEASES for base in _bases_for(version)),
    )
}


def last_patch(release: Version) -> str | None:
    """The full version of a release of TensorFlow that had tf.keras."""
    return _BY_RELEASE[release].title.split()[1] if release in _BY_RELEASE else None


def named(name: str) -> Stack:
    if name not in STACKS:
        raise MigrationError(f"There is no stack `{name}`.", "Names look like tf24, k224, k231-tf21 and k224-theano.")
    return STACKS[name]


def stack_for(origin: Origin) -> Stack:
    """The stack that is `origin`, or the nearest to it. Keras 1.2.2 stands in for all of Keras 1."""
    if origin.tensorflow is not None:
        if origin.tensorflow not in _BY_RELEASE:
            raise _no_stack(f"TensorFlow {'.'.join(map(str, origin.tensorflow))}")
        return _beside_addons(_BY_RELEASE[origin.tensorflow], origin.addons)
    version = next((known for known in _STANDALONE_RELEASES if parse_version(known) >= origin.keras), None)
    if version is None or origin.backend not in ("tensorflow", "theano"):
        raise _no_stack(str(origin))
    *on_tensorflow, theano = _bases_for(version)
    if origin.backend == "theano":
        return _standalone(version, theano)
    usual = _usual_base(parse_version(version))
    if origin.runs_on == Origin.runs_on or usual is _BEFORE_TF_KERAS:
        return _standalone(version, usual)
    earlier = [base for base in on_tensorflow if (base.origin.tensorflow or ()) <= origin.runs_on]
    return _standalone(version, earlier[-1] if earlier else on_tensorflow[0])


def stand_in_note(origin: Origin, stack: Stack) -> str | None:
    """What to say where `stack` is only near to `origin`."""
    if not origin.standalone:
        return None
    is_told = origin.backend == "tensorflow" and origin.runs_on not in (Origin.runs_on, stack.origin.runs_on)
    if stack.origin.keras == origin.keras and not is_told:
        return None
    below = f" on TensorFlow {'.'.join(map(str, origin.runs_on))}" if is_told else ""
    return f"The file is from {origin}{below}, which cannot be set up. {stack.title} is the nearest, and stood in."


def _no_stack(what: str) -> MigrationError:
    return MigrationError(
        f"keras-migrate has no recipe for setting up {what}.",
        "Name the `python` of an environment that has it, with --reference PATH.",
    )
