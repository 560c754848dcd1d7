"""Standalone Keras without its TensorFlow. It is pure Python, so it runs in this interpreter, on today's."""

from legacy_opt.files.origin import Origin, parse_version
from legacy_opt.stacks import table
from legacy_opt.stacks.table import Stack

# Keras 2.0.0 to 2.0.6 have no wheel, and 2.0.7 sets an attribute of variables that TensorFlow has since taken.
# The hash of Keras 1.2.2 is that of its source archive.
_HASHES = {
    "keras==1.2.2": "d2b18c4336eb9c4f0d03469870257efa7980a9b036c9d46dcf4d49e7f4487e2d",
    "keras==2.0.8": "b8b4682d3a77f4d74dd6e5dc9a7a71584f3bedcfd3ea58501c9415e4fd408475",
    "keras==2.0.9": "c2ceb5b7d5fdc8af35d423d4f1ade168b1ee39218ead40b940e4198ef93f5ad5",
    "keras==2.1.0": "216cb3fb7a986e717642f48ce5f4fa33efa70fe9381c4934d8f16927502ebb96",
    "keras==2.1.1": "ea780164d532b72ffe440cb1dc35780a5920cc938a8aea01fdddbcf128314c20",
    "keras==2.1.2": "eb7f2345ca7d5072ede8b43a5f4c2924e8429046cdaa6fe09e97a7b7e00fa088",
    "keras==2.1.3": "7b1116bad7fb497758cfaffcd180e9adc2904be7deec2d9164543955e9973d0b",
    "keras==2.1.4": "5ff7e084ab6af16fcfdc5fd9683578e0096755942d0c4e296bf1e83f068f20bd",
    "keras==2.1.5": "55e4598f6ff2a374a8abd8e7a4c65be95ac5d3a6ee81b08d7d2549f8c3e1d8d5",
    "keras==2.1.6": "a7abff3e87b6706764fbbd0521ba8f54c48f0720fd0495860cd3d2fd67899d48",
    "keras==2.2.0": "fa71a1f576dbd643532b872b8952afb65cc3ff7ed20d172e6b49657b710b43d0",
    "keras==2.2.1": "64633419cb4ca46402b1da1ae76b19e23913131a0e43b2fa0afa276f187c14be",
    "keras==2.2.2": "253cce021d73fa6d6e69e740bd985d6e2419dcb9fca96b2c8dbdd1736e3ec68d",
    "keras==2.2.3": "fd5a2b129d3eba8cdb2b0454b7abfae4b9d8c9e17d0300cd66bba43de8d256f2",
    "keras==2.2.4": "794d0c92c6c4122f1f0fcf3a7bc2f49054c6a54ddbef8d8ffafca62795d760b6",
    "keras==2.2.5": "5a75cfdf69c6cb9de81a82aa19542ac69a5c2e78a48a58c1649fc5cdb55c917c",
    "keras==2.3.0": "ff7db814756d9106c273afc4bd798f48924fa66f9328157a4b722d535baef363",
    "keras==2.3.1": "d08a57bd63546175f8f19232ba05906514d419da3e0af8ef7437fa1c11442e20",
    "keras-applications==1.0.2": "9924be748e5d180806d133c714d22895b997ed722757491dd99538851145d3bf",
    "keras-applications==1.0.4": "0ee155e0e07b8a614c92a72bba081264b69ecd91d74c742488054dc89e24b05e",
    "keras-applications==1.0.8": "df4323692b8c1174af821bf906f1e442e63fa7589bf0f1230a0b6bdc5a810c95",
    "keras-preprocessing==1.0.1": "5283236f0b22a57b30bda766fc819b2ed2483c52f3e1f8b39fcc528f51f772e7",
    "keras-preprocessing==1.0.2": "f44ab7bac195ae77ace2ce082413de2d6794e89d09a71a822a6bafd2aa32276b",
    "keras-preprocessing==1.1.2": "7b82029b130ff61cc99b55f3bd27427df4838576838c5b2f65940e4fcec99a7b",
}
RELEASES = tuple(pin.removeprefix("keras==") for pin in _HASHES if pin.startswith("keras=="))


def stack_for(origin: Origin) -> Stack:
    """The first release from that of `origin` on, with its `keras_applications` and `keras_preprocessing`."""
    version = next((known for known in RELEASES if parse_version(known) >= origin.keras), RELEASES[-1])
    packages = table.stack_for(Origin(version, None)).packages
    pins = tuple(f"{pin} --hash=sha256:{_HASHES[pin]}" for pin in packages)
    return Stack(f"keras-{version}", f"Keras {version}", Origin(version, None), (), pins)
