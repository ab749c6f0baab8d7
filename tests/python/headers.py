"""Checkpoints with other metadata and the right checksum, as docs/formats.md describes them."""

import ctypes
import json

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
_xxh3.argtypes, _xxh3.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64


def _compact(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def _parts(file):
    content = file.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]


def metadata(file, key):
    return json.loads(_parts(file)[0]["__metadata__"][key])


def rewrite(file, length=0, **changes):
    """Spaces bring the header to `length` bytes."""
    header, tensors = _parts(file)
    header["__metadata__"] |= {key: json.dumps(value) for key, value in changes.items()}
    del header["__metadata__"]["header_checksum"]
    summed = _compact(header)
    header["__metadata__"]["header_checksum"] = f'"{_xxh3(summed, len(summed)):016x}"'
    text = _compact(header).ljust(length)
    file.write_bytes(len(text).to_bytes(8, "little") + text + tensors)
