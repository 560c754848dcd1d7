"""The checksums and the byte order of a checkpoint's arrays."""

import struct

import google_crc32c
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import tensor_bundle_pb2 as protos

from legacy_opt.errors import MigrationError
from legacy_opt.files.containers.tensor_bundle import TABLE_MAGIC, Bundle

ARRAYS = {"floats": np.array([[1.5, -2.0]], "float32"), "steps": np.array(258, "int64")}
WORDS = [b"cat", b"", b"x" * 200]


def test_a_changed_letter_fails_the_checksum_of_its_strings(tmp_path):
    prefix, shard = tmp_path / "ckpt", tmp_path / "ckpt.data-00000-of-00001"
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=["words"], shape_and_slices=[""], tensors=[tf.constant(WORDS)])
    assert Bundle(prefix).array("words").read().tolist() == WORDS
    shard.write_bytes(shard.read_bytes().replace(b"cat", b"cut"))
    with pytest.raises(MigrationError, match="checksum of the array 'words'"):
        Bundle(prefix).array("words").read()


def checksum(data):
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def block(entries):
    """A block of a sorted table, with its trailer. Every size is below 128, and so takes one byte."""
    data = b"".join(bytes([0, len(key), len(value)]) + key + value for key, value in entries)
    data += struct.pack("<II", 0, 1) + b"\0"
    return data + struct.pack("<I", checksum(data))


def write_big_endian(prefix):
    header = protos.BundleHeaderProto(num_shards=1, endianness="BIG", version={"producer": 1})
    entries, data = [(b"", header.SerializeToString())], b""
    for key, array in ARRAYS.items():
        raw = array.astype(array.dtype.newbyteorder(">")).tobytes()
        entry = protos.BundleEntryProto(
            dtype=tf.as_dtype(array.dtype).as_datatype_enum,
            shape=tf.TensorShape(array.shape).as_proto(),
            offset=len(data),
            size=len(raw),
            crc32c=checksum(raw),
        )
        entries.append((key.encode(), entry.SerializeToString()))
        data += raw
    table, meta = block(entries), block([])
    index = block([(b"t", bytes([0, len(table) - 5]))])
    handles = bytes([len(table), len(meta) - 5, len(table) + len(meta), len(index) - 5])
    prefix.with_suffix(".index").write_bytes(table + meta + index + handles.ljust(40, b"\0") + TABLE_MAGIC)
    prefix.with_suffix(".data-00000-of-00001").write_bytes(data)


def test_a_big_endian_bundle_reads_as_tensorflow_reads_it(tmp_path):
    write_big_endian(tmp_path / "ckpt")
    ours, theirs = Bundle(tmp_path / "ckpt"), tf.train.load_checkpoint(str(tmp_path / "ckpt"))
    for key, array in ARRAYS.items():
        np.testing.assert_array_equal(theirs.get_tensor(key), array, strict=True)
        np.testing.assert_array_equal(ours.array(key).read(), array, strict=True)
