# For tools/fuzz. The readers are compiled again with sanitizers, and the rest is Bazel's build.

SOURCES := $(wildcard $(addsuffix /*.cc,runtime/io runtime/checkpoint runtime/job runtime/ingest runtime/ingest/*)) \
	launcher/inspect/saved_state.cc ops/tensor/shape.cc tests/fuzz/harness.cc
OBJECTS := $(SOURCES:%.cc=$(OUT)/objects/%.o)
# Bazel's list of what the command links.
LINKED := $(shell grep -E '\.(a|o|lo|so)$$|^-l|^-Wl,(-rpath|--allow-shlib)' bazel-bin/launcher/lockstep-2.params | grep -vE '/main\.|lockstep_parquet')

FLAGS := -std=c++20 -O1 -gline-tables-only -fopenmp -fsanitize=address,undefined -fno-sanitize-recover=all -Wno-pass-failed \
	--gcc-toolchain=$(LOCKSTEP_ENV) --sysroot=$(LOCKSTEP_ENV)/x86_64-conda-linux-gnu/sysroot

$(OUT)/objects/%.o: %.cc
	mkdir -p $(@D)
	clang++ $(FLAGS) -fsanitize=fuzzer-no-link -DNDEBUG -DNDEBUG_SANITIZER -D_GLIBCXX_ASSERTIONS -MMD \
		-I. -isystem $(LOCKSTEP_ENV)/include -isystem $(LOCKSTEP_PARQUET)/include -c $< -o $@

$(OUT)/%: $(OUT)/objects/tests/fuzz/%.o $(OBJECTS)
	clang++ $(FLAGS) -fsanitize=fuzzer $^ -L$(LOCKSTEP_ENV)/lib -Wl,-rpath,$(LOCKSTEP_ENV)/lib \
		-Wl,--allow-multiple-definition,--start-group $(LINKED) -Wl,--end-group -o $@

.SECONDARY:
-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
