"""Shares memory with NumPy and PyTorch in both directions, through the C interface to DLPack."""

import unittest
import weakref

import dlpack_host
import numpy as np
import torch

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()
PEERS = {"torch": torch, "numpy": np}


def address(array):
    return array.data_ptr() if isinstance(array, torch.Tensor) else array.ctypes.data


class Sharing(unittest.TestCase):
    def setUp(self):
        self.lua = dlpack_host.Lua()
        self.addCleanup(self.lua.close)

    def test_every_dtype_goes_in_and_comes_back_in_place(self):
        for name, peer in PEERS.items():
            for dtype in (dtype for dtype in DTYPES if hasattr(peer, dtype)):
                with self.subTest(peer=name, dtype=dtype):
                    array = peer.zeros((2, 3), dtype=getattr(peer, dtype))
                    code = f"local x = ...; assert(x.dtype == '{dtype}'); x[{{2, 1}}] = 1; return x:t()"
                    back = self.lua.run(code, array, into=peer.from_dlpack)
                    self.assertEqual(array.tolist(), [[0, 0, 0], [1, 0, 0]])
                    self.assertEqual(back.tolist(), array.T.tolist())
                    self.assertEqual((back.dtype, address(back)), (array.dtype, address(array)))

    def test_layouts_are_read_as_the_peer_reads_them(self):
        for name, peer in PEERS.items():
            base = peer.arange(24).reshape(4, 6)
            views = [base.T, base[1:, ::2], base[:0], base[1, 2, ...], peer.broadcast_to(base[1], (3, 6))]
            for view in views + ([base[::-1, ::-2]] if peer is np else []):
                with self.subTest(peer=name, shape=view.shape):
                    back = self.lua.run("return ...", view, into=peer.from_dlpack, copy=True)
                    self.assertEqual((back.shape, back.tolist()), (view.shape, view.tolist()))

    def test_a_peer_writes_into_a_scripts_tensor(self):
        for peer in PEERS.values():
            column = self.lua.run("x = wn.zeros(2, 3); return x[{{}, 2}]", into=peer.from_dlpack)
            column[1] = 5
            self.lua.run("assert(x[{2, 2}] == 5 and x:sum() == 5)", into=peer.from_dlpack)

    def test_an_export_lives_as_long_as_the_peer_needs_it(self):
        for peer in PEERS.values():
            array = self.lua.run("return wn.ones(1000)", into=peer.from_dlpack)
            self.lua.run("collectgarbage(); assert(wn.memory().live == 4000)", into=peer.from_dlpack)
            del array
            self.lua.run("assert(wn.memory().live == 0)", into=peer.from_dlpack)

    def test_an_import_lives_as_long_as_its_views(self):
        array = np.arange(5)
        alive = weakref.ref(array)
        self.lua.run("local x = ...; view = x[x:gt(2)]", array, into=np.from_dlpack)
        del array
        self.lua.run("collectgarbage(); assert(view:sum() == 7)", into=np.from_dlpack)
        self.assertIsNotNone(alive())
        self.lua.run("view = nil; collectgarbage()", into=np.from_dlpack)
        self.assertIsNone(alive())

    def test_refusals(self):
        frozen = np.arange(3)
        frozen.flags.writeable = False
        with self.assertRaisesRegex(RuntimeError, "read-only"):
            self.lua.run("local x = ...; x[1] = 5", frozen, into=np.from_dlpack)
        with self.assertRaisesRegex(BufferError, "not supported"):
            self.lua.run("", torch.zeros(2, dtype=torch.complex64), into=torch.from_dlpack)
        with self.assertRaisesRegex(BufferError, "ask for a copy"):
            self.lua.run("return wn.arange(3):flip(1)", into=torch.from_dlpack)


if __name__ == "__main__":
    unittest.main()
