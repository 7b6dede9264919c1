// The parts of the module lockstep._native. lockstep/_native.pyi describes what each defines, and
// the package's Python code checks the arguments.

#ifndef LOCKSTEP_RUNTIME_PYTHON_BINDINGS_H_
#define LOCKSTEP_RUNTIME_PYTHON_BINDINGS_H_

#include "nanobind/nanobind.h"

namespace lockstep {

void BindScoring(nanobind::module_& module);
void BindTrainingInput(nanobind::module_& module);
void BindSparseReducer(nanobind::module_& module);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_PYTHON_BINDINGS_H_
