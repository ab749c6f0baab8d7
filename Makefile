# The everyday commands. CMake does the building; docs/building.md describes both.
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WERROR ?= OFF
KIT ?= gpu-kit
NVCC ?= any
FUZZ_SECONDS ?= 600
export CMAKE_GENERATOR ?= Ninja
# The tests, the release and the wheel compile the same library. With ccache that happens once.
export CCACHE_DIR ?= $(abspath $(BUILD))/ccache
CACHED = CMAKE_C_COMPILER_LAUNCHER=$$(command -v ccache)

NEED = @PYTHON='$(PYTHON)' scripts/install-packages.sh
CONFIGURE = $(CACHED) cmake -S . --log-level=NOTICE -DLOPE_WARNINGS_AS_ERRORS=$(WERROR) -B
# With CUDA if a compiler for it is there or can be fetched.
CONFIGURE_TESTS = nvcc=$$(scripts/find-nvcc.sh any) && \
    $(CONFIGURE) $(1) -DLOPE_BUILD_TESTS=ON $${nvcc:+"-DLOPE_NVCC=$$nvcc"}
# With the package in the build folder's python/, for the interpreter of a virtual environment.
WITH_PYTHON = -DLOPE_PYTHON=ON '-DPython_EXECUTABLE=$(abspath $(1))/bin/python'
COMPILE = cmake --build $(1) --parallel $(JOBS)
CTEST = cd $(1) && $(2) ctest --parallel $(JOBS) --output-on-failure --no-tests=error
# Without bytecode, each process that a test starts would compile lope, PyTorch or Ray again.
PYTEST = LOPE_BUILD=$(abspath $(1)) LOCPATH=$(abspath $(1))/locales PYTHONDONTWRITEBYTECODE= $(2) \
    .venv/bin/pytest --numprocesses $(JOBS) --dist worksteal
# A finding gets an exit status that no test expects of lope. Sanitizers cannot start where the
# kernel randomises addresses widely, so that is turned off wherever it may be.
# GCC 12's leak checker crashes on the thread-local storage of libraries that PoCL loads.
SANITIZED = env ASAN_OPTIONS=exitcode=99:intercept_tls_get_addr=0 \
    UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
    LSAN_OPTIONS=suppressions=$(abspath tests/leaks.supp):print_suppressions=0 \
    $$(setarch -R true 2>/dev/null && echo setarch -R)
# Python is not built with the sanitizer, and leaves much unfreed. Its objects must come from malloc.
SANITIZED_PYTHON = $(SANITIZED) env ASAN_OPTIONS=exitcode=99:detect_leaks=0 PYTHONMALLOC=malloc \
    LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)"
# Those that lean most on the extension module. The rest would add time, and little else.
SANITIZED_PACKAGE_TESTS = -k 'not opencl' \
    $(patsubst %,tests/python/package/test_%.py,algorithm callbacks gymnasium_envs trainables)
PIP = --quiet --disable-pip-version-check
C_FILES = $(shell find bench cmake examples include python src tests \
    -name '*.[ch]' -o -name '*.cu' -o -name '*.cpp')

.PHONY: all demo install venv test test-all test-asan test-tsan test-neon test-oclgrind
.PHONY: test-extras test-wheel test-release test-without-gpus
.PHONY: wheel release gpu-kit gpu-check fuzz lint format bench campaigns clean
.NOTPARALLEL:

all:
	$(NEED) build
	$(CONFIGURE) $(BUILD)
	$(call COMPILE,$(BUILD)) --target lope lope_shared lope_static

demo: all
	rm -rf $(BUILD)/demo
	$(BUILD)/lope train --run PPO --env CartPole-v1 --out $(BUILD)/demo
	$(BUILD)/lope evaluate $(BUILD)/demo

install: all
	cmake --install $(BUILD) --prefix '$(PREFIX)'

release:
	$(NEED) build release
	nvcc=$$(scripts/find-nvcc.sh pinned) && \
	    $(CONFIGURE) $(BUILD)/release -DLOPE_STATIC_DEPENDENCIES=ON "-DLOPE_NVCC=$$nvcc"
	$(call COMPILE,$(BUILD)/release) --target lope

wheel: .venv/installed
	$(NEED) build python
	rm -rf $(BUILD)/dist
	nvcc=$$(scripts/find-nvcc.sh $(NVCC)) && $(CACHED) SKBUILD_BUILD_DIR='$(BUILD)/wheel' \
	    SKBUILD_CMAKE_DEFINE="LOPE_WARNINGS_AS_ERRORS=$(WERROR)$${nvcc:+;LOPE_NVCC=$$nvcc}" \
	    CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) .venv/bin/pip wheel $(PIP) --no-deps -w $(BUILD)/dist .

gpu-kit: release
	$(call COMPILE,$(BUILD)/release) --target test_operations bench_peak
	mkdir -p $(KIT)/bench
	cp $(BUILD)/release/lope $(BUILD)/release/test_operations $(KIT)
	cp $(BUILD)/release/bench/peak $(KIT)/bench

# Compiles and installs nothing. For example: make gpu-check GPU_CHECK='--device cuda:1'
gpu-check:
	@$(PYTHON) -m bench.gpu_check --build $(KIT) $(GPU_CHECK)

venv: .venv/extras wheel
	.venv/bin/pip install $(PIP) --force-reinstall --no-deps $(BUILD)/dist/*.whl

.venv/installed: requirements/test.txt
.venv-bench/installed: requirements/bench.txt
.venv/installed .venv-bench/installed:
	$(NEED) python
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install $(PIP) --requirement $<
	touch $@

# Compiling all of PyTorch's modules would take longer than fetching them.
.venv/extras: requirements/extras.txt .venv/installed
	.venv/bin/pip install $(PIP) --no-compile --requirement $<
	touch $@

test: .venv/installed
	$(NEED) build python test
	$(call CONFIGURE_TESTS,$(BUILD)) $(call WITH_PYTHON,.venv)
	$(call COMPILE,$(BUILD))
	$(call CTEST,$(BUILD))
	$(call PYTEST,$(BUILD)) --ignore tests/python/extras

test-all: test test-extras test-wheel test-asan test-tsan test-neon test-oclgrind
test-all: test-release test-without-gpus

test-extras: .venv/extras
	$(NEED) build python test browser
	$(call CONFIGURE_TESTS,$(BUILD)) $(call WITH_PYTHON,.venv)
	$(call COMPILE,$(BUILD)) --target lope lope_native lope_shared lope_static \
	    test_text comma_locale
	$(call PYTEST,$(BUILD)) tests/python/extras

test-wheel: wheel
	PYTHON='$(PYTHON)' tests/wheel.sh $(BUILD)/dist/*.whl

test-asan: .venv/installed
	$(NEED) build python test sanitizers
	$(call CONFIGURE_TESTS,$(BUILD)/asan) $(call WITH_PYTHON,.venv) -DLOPE_CUDA_ARCHITECTURES=80 \
	    -DLOPE_SANITIZE=address,undefined,float-cast-overflow
	$(call COMPILE,$(BUILD)/asan)
	$(call CTEST,$(BUILD)/asan,$(SANITIZED))
	$(call PYTEST,$(BUILD)/asan,$(SANITIZED)) --ignore tests/python/test_gpu_check.py \
	    --ignore tests/python/package --ignore tests/python/extras
	$(call PYTEST,$(BUILD)/asan,$(SANITIZED_PYTHON)) $(SANITIZED_PACKAGE_TESTS)

test-tsan:
	$(NEED) build test sanitizers
	$(call CONFIGURE_TESTS,$(BUILD)/tsan) -DLOPE_CUDA_ARCHITECTURES=80 \
	    -DLOPE_SANITIZE=thread
	$(call COMPILE,$(BUILD)/tsan) --target threaded_tests
	$(call CTEST,$(BUILD)/tsan,$(SANITIZED)) -L threads

ifeq ($(filter aarch64 arm64,$(shell uname -m)),)
test-neon: CROSS_TOOLS = neon
test-neon: CROSS = -DCMAKE_TOOLCHAIN_FILE=$(abspath cmake/arm64-toolchain.cmake)
test-neon: EMULATOR = qemu-aarch64 -L /usr/aarch64-linux-gnu
endif
test-neon:
	$(NEED) build $(CROSS_TOOLS)
	$(CONFIGURE) $(BUILD)/neon -DLOPE_KERNELS_ONLY=ON $(CROSS)
	$(call COMPILE,$(BUILD)/neon)
	$(EMULATOR) $(BUILD)/neon/test_operations >$(BUILD)/neon/compared || \
	    { cat $(BUILD)/neon/compared; false; }
	grep -w neon $(BUILD)/neon/compared

test-oclgrind:
	$(NEED) build test oclgrind
	$(call CONFIGURE_TESTS,$(BUILD))
	$(call COMPILE,$(BUILD)) --target test_operations
	tests/oclgrind.sh $(BUILD)/test_operations

test-release: gpu-kit
	tests/release.sh $(BUILD)/release $(KIT)

test-without-gpus:
	$(NEED) build
	mkdir -p $(BUILD)/without-gpus
	$(CONFIGURE) $(BUILD)/without-gpus -DCMAKE_BUILD_TYPE=Debug -DLOPE_CUDA=OFF -DLOPE_OPENCL=OFF \
	    2>$(BUILD)/without-gpus/configured || { cat $(BUILD)/without-gpus/configured; false; }
	$(call COMPILE,$(BUILD)/without-gpus) --target lope
	tests/without-gpus.sh $(BUILD)/without-gpus

# For example: make fuzz FUZZ_SECONDS=60 FUZZ=checkpoint
fuzz:
	$(NEED) build test fuzz
	$(CONFIGURE) $(BUILD)/fuzzing -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
	    -DCMAKE_C_FLAGS=-O1 -DLOPE_BUILD_TESTS=ON -DLOPE_FUZZ=ON -DLOPE_CUDA=OFF -DLOPE_OPENCL=OFF \
	    -DLOPE_SANITIZE=address,undefined,float-cast-overflow
	$(call COMPILE,$(BUILD)/fuzzing) --target fuzz_targets
	$(SANITIZED) tests/fuzz/run.sh $(BUILD)/fuzzing $(FUZZ_SECONDS) $(FUZZ)

# mypy reads the types of the extras.
lint: .venv/extras
	$(NEED) build python test lint
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck .ci/run scripts/*.sh tests/*.sh tests/fuzz/*.sh
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	$(call CONFIGURE_TESTS,$(BUILD)) $(call WITH_PYTHON,.venv)
	scripts/tidy.sh $(BUILD) $(JOBS)

format: .venv/installed
	$(NEED) lint
	@clang-format -i $(C_FILES)
	.venv/bin/ruff format

# For example: make bench BENCH='--quick speed memory'
bench: all .venv-bench/installed
	$(CONFIGURE) $(BUILD) $(call WITH_PYTHON,.venv-bench)
	$(call COMPILE,$(BUILD)) --target bench_acting bench_peak bench_replay bench_search bench_span lope_native
	.venv-bench/bin/python -m bench --build $(BUILD) $(BENCH)

# Every fault, then the kills. For example: make campaigns FAULTS=--stacks KILLS='--kills 100'
campaigns: .venv/installed
	$(NEED) build python test
	$(call CONFIGURE_TESTS,$(BUILD)) $(call WITH_PYTHON,.venv)
	$(call COMPILE,$(BUILD)) --target lope lope_native plugins_disk_faults plugins_memory_faults
	.venv/bin/python -m tests.campaigns faults --build $(BUILD) $(FAULTS)
	.venv/bin/python -m tests.campaigns kills --build $(BUILD) $(KILLS)

clean:
	rm -rf $(BUILD)
