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

// Its pointers are to the call's device, and are valid during the call. Sparse tensors are floating
// matrices, and their indices ascend without repeats: in each row, for CSR.
typedef struct LockstepTensor {
  size_t struct_size;
  int32_t dtype;
  int32_t storage;
  int64_t rank;
  int64_t shape[LOCKSTEP_MAX_RANK];
  // Dense: the elements. CSR: the entries. Row-sparse: the rows.
  int64_t stored;
  // Dense: row-major. CSR: [stored]. Row-sparse: [stored, shape[1]].
  void* values;
  // CSR: each entry's column. Row-sparse: each row's id.
  int64_t* indices;
  // CSR: row r has entries offsets[r] to offsets[r + 1] - 1.
  int64_t* offsets;
} LockstepTensor;

// In an operator it declares an attribute and its default, and in a call it gives the value.
typedef struct LockstepAttribute {
  size_t struct_size;
  const char* name;
  int32_t kind;
  // If not 0, there is no default.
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
  // In the order declared.
  const LockstepAttribute* const* attributes;
  // What create_state stored here.
  void* state;
  // Never written to.
  const LockstepTensor* const* inputs;
  LockstepTensor* const* outputs;
  // For backward. Null for an integer output. That of CSR has the output's pattern.
  const LockstepTensor* const* output_gradients;
  // For backward. Null if not wanted, and zero unless allocated. That of CSR has the input's
  // pattern. That of a dense matrix may be made row-sparse, by setting its storage before
  // allocating it.
  LockstepTensor* const* input_gradients;

  // Gives zeroed memory to a sparse output or to an input's gradient. `stored` counts only for a
  // sparse output or a row-sparse gradient. Returns 0, or else the plug-in returns what it did.
  int (*allocate)(struct LockstepCall* call, LockstepTensor* tensor, int64_t stored);
  // Memory on the device for this call's work, or null, and then the plug-in returns 1.
  void* (*scratch)(struct LockstepCall* call, size_t bytes);
  // Copies the message for the user, and returns 1.
  int (*fail)(struct LockstepCall* call, const char* message);
  void* engine;
} LockstepCall;

// Returns 0 for success.
typedef int (*LockstepFunction)(LockstepCall* call);

typedef struct LockstepOperator {
  size_t struct_size;
  const char* name;
  // Ranks compare it at start-up, so raise it when the results change.
  int32_t version;
  // LOCKSTEP_CPU, LOCKSTEP_CUDA, or their sum.
  int32_t devices;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  const LockstepAttribute* const* attributes;
  // Checks the inputs, and sets each output's dtype, storage, rank and shape.
  LockstepFunction infer;
  // Writes all of the dense outputs, which have memory, and allocates and writes the sparse ones.
  LockstepFunction forward;
  // The rest may be null.
  LockstepFunction backward;
  // Sets call->state, once for each CustomOperator. It sees the attributes, and no tensors.
  LockstepFunction create_state;
  void (*destroy_state)(void* state);
  // An operator with a state needs this flag or both functions, or a run that uses it cannot
  // resume. Not 0 if calls never change the state.
  int32_t state_is_constant;
  // Gives the state's bytes to `write`, in any number of pieces. Both see no tensors.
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

// All that it points to lives as long as the process.
__attribute__((visibility("default"))) const LockstepPlugin* lockstep_plugin(void);

// NOLINTEND

#ifdef __cplusplus
}
#endif

#endif  // LOCKSTEP_PLUGIN_H_
