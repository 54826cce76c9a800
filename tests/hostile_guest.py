# SPDX-License-Identifier: MIT
"""Takes QEMU's place behind nnaccel-virt-device, and acts as a guest kernel that checks nothing.

Exits with 0 if the device answers everything as it should.
"""

import mmap
import os
import random
import select
import socket
import struct

SOCKET_FD, RAM_FD, RAM_SIZE = 10, 11, 1 << 20
OK, INVALID, FAULT = 0, 2, 5
READ, WRITE = 1, 2
# Offsets in struct nnaccel_virt_mailbox.
JOB_DONE, JOB, STREAM = 48, 64, 600
EXTENTS = STREAM + 16 * 257
STREAM_AT, INPUT_AT, OUTPUT_AT = 0x1000, 0x2000, 0x3000
INT32, BINARY = 6, 7


def doubling_stream():
    """Four int32 in region 0, added to themselves, into region 1."""

    def tensor(storage, region):
        return struct.pack("<18I", 1, 72, storage, region, 0, INT32, 4, 1, 4, *[0] * 9)

    layer = struct.pack("<6I128x4I", 2, 168, BINARY, 2, 1, 0, 0, 0, 1, 0)
    return struct.pack("<4s3I16x", b"NNAS", 1, 0, 0) + tensor(2, 0) + tensor(3, 1) + layer


class Guest:
    def __init__(self):
        link = socket.socket(fileno=SOCKET_FD)
        bar, self.doorbell, self.interrupt = (
            fd for _ in range(5) for fd in socket.recv_fds(link, 8, 1)[1]
        )
        self.mailbox, self.ram = mmap.mmap(bar, 0), mmap.mmap(RAM_FD, 0)
        self.job = 0

    def prepare(self, stream, output=(OUTPUT_AT, 16), access=WRITE):
        self.job += 1
        self.ram[STREAM_AT : STREAM_AT + len(stream)] = stream
        struct.pack_into("<4i", self.ram, INPUT_AT, 1, 2, 3, 4)
        struct.pack_into("16x", self.ram, OUTPUT_AT)
        struct.pack_into("<3IQ", self.mailbox, JOB + 4, 0, 2, 0, self.job)
        struct.pack_into(
            "<12I", self.mailbox, STREAM, 0, 1, READ, 0, 1, 1, READ, 0, 2, 1, access, 0
        )
        struct.pack_into(
            "<6Q", self.mailbox, EXTENTS, STREAM_AT, len(stream), INPUT_AT, 16, *output
        )

    def ring(self):
        struct.pack_into("<I", self.mailbox, JOB, self.job)
        os.eventfd_write(self.doorbell, 1)
        assert select.select([self.interrupt], [], [], 120)[0], "the device does not answer"
        os.eventfd_read(self.interrupt)
        done, status = struct.unpack_from("<2I", self.mailbox, JOB_DONE)
        assert done == self.job
        return status

    def run(self, *arguments, **options):
        self.prepare(*arguments, **options)
        return self.ring(), struct.unpack_from("<4i", self.ram, OUTPUT_AT)


def damage(rng, memory, start, end):
    word = rng.choice([0, 1, 2, 3, 8, 255, 1 << 31, (1 << 32) - 1, 1 << rng.randrange(32)])
    struct.pack_into("<I", memory, rng.randrange(start, end, 4), word)


def main():
    guest, stream, rng = Guest(), doubling_stream(), random.Random(0)
    refused = (FAULT, (0, 0, 0, 0))
    assert guest.run(stream) == (OK, (2, 4, 6, 8))
    assert guest.run(stream, access=READ) == refused
    for extent in ((RAM_SIZE - 8, 16), (RAM_SIZE, 16), (2**64 - 8, 16), (OUTPUT_AT, 2**64 - 1)):
        assert guest.run(stream, extent) == refused
    assert guest.run(stream, (OUTPUT_AT, 8)) == (FAULT, (2, 4, 0, 0))
    for size in range(len(stream)):
        assert guest.run(stream[:size])[0] == (OK if size in (32, 104) else INVALID), size

    for _ in range(5000):
        guest.prepare(stream)
        for _ in range(rng.randint(1, 3)):
            damage(rng, guest.ram, STREAM_AT, STREAM_AT + len(stream))
        guest.ring()
        guest.prepare(stream)
        start, size = rng.choice([(JOB + 4, 20), (STREAM, 48), (EXTENTS, 48)])
        damage(rng, guest.mailbox, start, start + size)
        guest.ring()
    assert guest.run(stream) == (OK, (2, 4, 6, 8))


if __name__ == "__main__":
    main()
