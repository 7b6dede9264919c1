#include <iostream>
#include <streambuf>

#include "ops/base/error.h"
#include "runtime/python/bindings.h"

namespace lockstep {
namespace {

namespace nb = nanobind;

// A message may quote bytes of a file that are not UTF-8.
nb::object AsPythonText(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.begin(), std::ssize(text), "replace"));
}

// Writes to sys.stderr, which a notebook shows and a program may redirect.
class PythonStderr final : public std::streambuf {
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    const nb::gil_scoped_acquire gil;
    try {
      nb::module_::import_("lockstep._console").attr("write")(AsPythonText({text, text + size}));
    } catch (const nb::python_error& error) {
      // A stream would swallow the exception, so a Ctrl-C is raised again for the next check.
      if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    }
    return size;
  }

  int overflow(int character) override {
    const auto byte = static_cast<char>(character);
    if (character != traits_type::eof()) xsputn(&byte, 1);
    return traits_type::not_eof(character);
  }
};

void RaiseInPython(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        nb::module_::import_("lockstep._errors").attr("type_for")(error.exit_status());
    PyErr_SetObject(type.ptr(), AsPythonText(error.what()).ptr());
  }
}

}  // namespace
}  // namespace lockstep

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(lockstep::RaiseInPython);
  // The wheel has a C++ library of its own, so no other extension's std::cerr changes.
  static auto* const standard_error = new lockstep::PythonStderr;
  std::cerr.rdbuf(standard_error);
  lockstep::BindScoring(module);
  lockstep::BindTrainingInput(module);
  lockstep::BindSparseReducer(module);
}
