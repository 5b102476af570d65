"""A question that waits its turn. With its tree it takes 7 KB as objects, and under 1 KB like this."""

import zlib
from typing import NamedTuple

import msgspec

from datagen_formats.questions import Question

_DECODER = msgspec.msgpack.Decoder(Question)


class Packed(NamedTuple):
    data: bytes

    @staticmethod
    def of(question: Question) -> "Packed":
        return Packed(zlib.compress(msgspec.msgpack.encode(question), 1))

    def unpack(self) -> Question:
        return _DECODER.decode(zlib.decompress(self.data))
