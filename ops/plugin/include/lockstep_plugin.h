// Lockstep's plug-in interface, in plain C99. A plug-in is a shared library that defines
// lockstep_plugin(), and links to nothing of Lockstep's. See docs/plugins.md.
//
// Each struct starts with its own size and only ever grows at its end, and arrays hold pointers, so
// a plug-in keeps working in later releases.

#ifndef LOCKSTEP_PLUGIN_H_
#define LOCKSTEP_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN: this is C.

#define LOCKSTEP_PLUGIN_ABI_VERSION 1
#define LOCKSTEP_MAX_RANK 8

enum { LOCKSTEP_FLOAT32, LOCKSTEP_FLOAT64, LOCKSTEP_INT32, LOCKSTEP_INT64 };
enum { LOCKSTEP_DENSE, LOCKSTEP_CSR, LOCKSTEP_ROW_SPARSE };
enum { LOCKSTEP_CPU = 1, LOCKSTEP_CUDA = 2 };
enum { LOCKSTEP_INTEGER, LOCKSTEP_NUMBER, LOCKSTEP_TEXT };

// A tensor as a plug-in sees it. Its pointers are to memory on the call's device, and are valid
// during the call. A sparse tensor is a floating matrix whose indices ascend without repeats (for
// CSR, within each row).
typedef struct LockstepTensor {
  size_t struct_size;
  int32_t dtype;
  int32_t storage;
  int64_t rank;
  int64_t shape[LOCKSTEP_MAX_RANK];
  // The number of stored elements (dense), entries (CSR) or rows (row-sparse).
  int64_t stored;
  // The values: row-major if dense, [stored] if CSR, and [stored, shape[1]] if row-sparse.
  void* values;
  // The column of each CSR entry, or the id of each stored row of a row-sparse tensor.
  int64_t* indices;
  // For CSR only: row r has the entries from offsets[r] to offsets[r + 1] - 1.
  int64_t* offsets;
} LockstepTensor;

// A named setting of an operator. In a LockstepOperator it holds the default, and in a LockstepCall
// the value in use.
typedef struct LockstepAttribute {
  size_t struct_size;
  const char* name;
  int32_t kind;
  // If not 0, the attribute has no default and the user must give a value.
  int32_t required;
  int64_t integer;
  double number;
  const char* text;
} LockstepAttribute;

typedef struct LockstepCall {
  size_t struct_size;
  int32_t device;
  // The cudaStream_t on which to queue all work, or null on the CPU.
  void* stream;
  // The attributes' values, in the order in which the operator declared them.
  const LockstepAttribute* const* attributes;
  // The operator's state: the pointer that create_state stored here.
  void* state;
  // The operator's inputs, which the plug-in must not write to.
  const LockstepTensor* const* inputs;
  LockstepTensor* const* outputs;
  // In backward, the gradient of each output, or null for an integer output. A CSR output's
  // gradient has that output's pattern.
  const LockstepTensor* const* output_gradients;
  // In backward, the gradient to compute for each input, or null if it is not wanted. One that the
  // plug-in does not allocate counts as zero. A CSR input's gradient has that input's pattern. To
  // give a dense matrix a row-sparse gradient, set its storage before allocating it.
  LockstepTensor* const* input_gradients;

  // Allocates zeroed memory for a sparse output or an input's gradient. `stored` matters only for a
  // sparse output or a row-sparse gradient. Returns 0, or an error code that the plug-in must
  // return.
  int (*allocate)(struct LockstepCall* call, LockstepTensor* tensor, int64_t stored);
  // Returns temporary device memory that lasts for this call. On null, the plug-in must return 1.
  void* (*scratch)(struct LockstepCall* call, size_t bytes);
  // Reports an error: copies `message` for the user, and returns 1 for the plug-in to return.
  int (*fail)(struct LockstepCall* call, const char* message);
  void* engine;
} LockstepCall;

// A function that a plug-in's operator implements. It returns 0 for success.
typedef int (*LockstepFunction)(LockstepCall* call);

typedef struct LockstepOperator {
  size_t struct_size;
  const char* name;
  // The operator's version. Ranks compare it at start-up, so raise it when the results change.
  int32_t version;
  // The devices that the operator runs on: LOCKSTEP_CPU, LOCKSTEP_CUDA, or their sum.
  int32_t devices;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  const LockstepAttribute* const* attributes;
  // Checks the inputs, and sets each output's dtype, storage, rank and shape.
  LockstepFunction infer;
  // Computes the outputs. It must write every element of the dense ones, which the engine has
  // allocated, and must allocate the sparse ones itself.
  LockstepFunction forward;
  // Computes the inputs' gradients. This function and all later ones may be null.
  LockstepFunction backward;
  // Sets call->state, once for each CustomOperator. It sees the attributes, and no tensors.
  LockstepFunction create_state;
  void (*destroy_state)(void* state);
  // Not 0 if calls never change the state. An operator with a state needs this flag, or both
  // save_state and load_state, or else a run that uses it cannot resume.
  int32_t state_is_constant;
  // Passes the state's bytes to `write`, in any number of pieces. Like load_state, it sees no
  // tensors.
  int (*save_state)(LockstepCall* call,
                    void (*write)(LockstepCall* call, const void* bytes, size_t size));
  // Replaces the contents of call->state with what save_state gave.
  int (*load_state)(LockstepCall* call, const void* bytes, size_t size);
} LockstepOperator;

typedef struct LockstepPlugin {
  size_t struct_size;
  int32_t abi_version;
  int32_t operator_count;
  const LockstepOperator* const* operators;
} LockstepPlugin;

// The entry point that a plug-in defines. All that the result points to must live as long as the
// process.
__attribute__((visibility("default"))) const LockstepPlugin* lockstep_plugin(void);

// NOLINTEND

#ifdef __cplusplus
}
#endif

#endif  // LOCKSTEP_PLUGIN_H_
