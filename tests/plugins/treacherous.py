"""A decoder that dies or hangs in native code, as real ones do on some files."""

import ctypes
import os
import signal

from mammospark.formats.tiling import tile_source


def decoder(source):
    for part in tile_source(source):
        if "tiles" in part and source.endswith("crash"):
            ctypes.string_at(0)
        if "tiles" in part and source.endswith("hang"):
            ctypes.PyDLL(None).pause()
        if "tiles" in part and source.endswith("greedy"):
            os.kill(os.getpid(), signal.SIGKILL)
        yield part
