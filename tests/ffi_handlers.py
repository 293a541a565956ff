"""Two small XLA FFI handlers, built with g++."""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import jax
import pytest

from arrayx.extend import include_dir, register_ffi_target

SOURCE = """
#include "xla/ffi/api/ffi.h"
namespace ffi = xla::ffi;
using Vector = ffi::BufferR1<ffi::F64>;

static ffi::Error axpy(Vector x, Vector y, float a, bool negate, std::string_view mode, ffi::Span<const int64_t> terms,
                       ffi::Result<Vector> z, ffi::ResultBufferR0<ffi::S64> count) {
  if (mode != "plain") return ffi::Error::InvalidArgument("axpy knows no such mode");
  for (size_t i = 0; i < x.element_count(); ++i)
    z->typed_data()[i] = (negate ? -a : a) * x.typed_data()[i] + y.typed_data()[i];
  *count->typed_data() = x.element_count();
  for (int64_t term : terms) *count->typed_data() += term;
  return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(Axpy, axpy, ffi::Ffi::Bind().Arg<Vector>().Arg<Vector>().Attr<float>("a")
    .Attr<bool>("negate").Attr<std::string_view>("name").Attr<ffi::Span<const int64_t>>("terms")
    .Ret<Vector>().Ret<ffi::BufferR0<ffi::S64>>());

static ffi::Error shift(Vector x, double by, ffi::Result<Vector> y) {
  for (size_t i = 0; i < x.element_count(); ++i) y->typed_data()[i] = x.typed_data()[i] + by;
  return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(Shift, shift, ffi::Ffi::Bind().Arg<Vector>().Attr<double>("by").Ret<Vector>());
"""


@cache
def registered():
    """The library, with its handlers registered for the CPU as "axpy" and "shift"."""
    if shutil.which("g++") is None:
        pytest.skip("needs g++")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "handlers.so"))
        command = ["g++", "-std=c++17", "-shared", "-fPIC", "-w", "-I", include_dir(), "-x", "c++", "-", "-o", path]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        library = ctypes.CDLL(path)
    register_ffi_target("axpy", jax.ffi.pycapsule(library.Axpy), "cpu")
    register_ffi_target("shift", library.Shift, "cpu")
    return library
