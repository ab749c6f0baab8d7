# The everyday commands. CMake does the building; docs/building.md describes both.
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WERROR ?= OFF
KIT ?= gpu-kit
export CMAKE_GENERATOR ?= Ninja

NEED = @PYTHON='$(PYTHON)' scripts/install-packages.sh
CONFIGURE = cmake -S . --log-level=NOTICE -DLOPE_WARNINGS_AS_ERRORS=$(WERROR) -B
# With CUDA if a compiler for it is there or can be fetched.
CONFIGURE_TESTS = nvcc=$$(scripts/find-nvcc.sh any) && \
    $(CONFIGURE) $(1) -DLOPE_BUILD_TESTS=ON $${nvcc:+"-DLOPE_NVCC=$$nvcc"}
COMPILE = cmake --build $(1) --parallel $(JOBS)
CTEST = cd $(1) && $(2) ctest --parallel $(JOBS) --output-on-failure --no-tests=error
PYTEST = LOPE_BUILD=$(abspath $(1)) LOCPATH=$(abspath $(1))/locales $(2) .venv/bin/pytest
# A finding gets an exit status that no test expects of lope. Sanitizers cannot start where the
# kernel randomises addresses widely, so that is turned off wherever it may be.
# GCC 12's leak checker crashes on the thread-local storage of libraries that PoCL loads.
SANITIZED = env ASAN_OPTIONS=exitcode=99:intercept_tls_get_addr=0 \
    UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
    LSAN_OPTIONS=suppressions=$(abspath tests/leaks.supp):print_suppressions=0 \
    $$(setarch -R true 2>/dev/null && echo setarch -R)
C_FILES = $(shell find bench examples include src tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cpp')

.PHONY: all demo install venv test test-all test-asan test-tsan test-neon test-oclgrind
.PHONY: test-release test-without-gpus release gpu-kit gpu-check lint format bench clean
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

gpu-kit: release
	$(call COMPILE,$(BUILD)/release) --target test_operations bench_peak
	mkdir -p $(KIT)/bench
	cp $(BUILD)/release/lope $(BUILD)/release/test_operations $(KIT)
	cp $(BUILD)/release/bench/peak $(KIT)/bench

# Compiles and installs nothing. For example: make gpu-check GPU_CHECK='--device cuda:1'
gpu-check:
	@$(PYTHON) -m bench.gpu_check --build $(KIT) $(GPU_CHECK)

venv: .venv/installed
.venv/installed: requirements/test.txt
.venv-bench/installed: requirements/bench.txt
.venv/installed .venv-bench/installed:
	$(NEED) python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

test: venv
	$(NEED) build test
	$(call CONFIGURE_TESTS,$(BUILD))
	$(call COMPILE,$(BUILD))
	$(call CTEST,$(BUILD))
	$(call PYTEST,$(BUILD))

test-all: test test-asan test-tsan test-neon test-oclgrind test-release test-without-gpus

test-asan: venv
	$(NEED) build test sanitizers
	$(call CONFIGURE_TESTS,$(BUILD)/asan) -DLOPE_CUDA_ARCHITECTURES=80 \
	    -DLOPE_SANITIZE=address,undefined,float-cast-overflow
	$(call COMPILE,$(BUILD)/asan)
	$(call CTEST,$(BUILD)/asan,$(SANITIZED))
	$(call PYTEST,$(BUILD)/asan,$(SANITIZED)) --ignore tests/python/test_gpu_check.py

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

lint: venv
	$(NEED) build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck .ci/run scripts/*.sh tests/*.sh
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	$(call CONFIGURE_TESTS,$(BUILD))
	scripts/tidy.sh $(BUILD) $(JOBS)

format: venv
	$(NEED) lint
	@clang-format -i $(C_FILES)
	.venv/bin/ruff format

# For example: make bench BENCH='--quick speed memory'
bench: all .venv-bench/installed
	$(call COMPILE,$(BUILD)) --target bench_peak bench_search
	.venv-bench/bin/python -m bench --build $(BUILD) $(BENCH)

clean:
	rm -rf $(BUILD)
