# Shortcuts for people. CMake does the building.
BUILD ?= build/release
VENV ?= build/venv
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory
export INGOT_BUILD = $(abspath $(BUILD))
export PYTHONPATH = $(INGOT_BUILD)/python
LLAMA_CPP = $(abspath $(or $(INGOT_PEER),build/llama.cpp))

BUILD_PACKAGES = gcc libc6-dev cmake libyajl-dev libpcre2-dev zlib1g-dev libvulkan-dev glslang-tools
TEST_PACKAGES = g++ pkg-config libcmocka-dev libsimde-dev python3-venv python3-dev ca-certificates mesa-vulkan-drivers

.PHONY: all configure demo everything peer test test-interop bench quality record fuzz install dist clean

all: configure
	cmake --build $(BUILD) -j $(JOBS) --target ingot_shared ingot_command

configure:
	@scripts/need-packages $(BUILD_PACKAGES)
	@cmake -S . -B $(BUILD) $(CMAKE_OPTIONS) >/dev/null

demo: all
	@cmake --build $(BUILD) --target example_make_demo_model >/dev/null
	@rm -rf build/demo && mkdir -p build/demo
	$(BUILD)/examples/example_make_demo_model build/demo/little-llama/
	$(BUILD)/ingot convert build/demo/little-llama/ build/demo/model.gguf --type Q4_K_M --auto-imatrix
	$(BUILD)/ingot inspect build/demo/model.gguf
	$(BUILD)/ingot check build/demo/model.gguf --strict
	@echo "With llama.cpp installed, this has it say its one sentence: llama-completion -m build/demo/model.gguf -p Hello"

$(VENV)/tests.done: tests/requirements.txt
	@scripts/need-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@

$(VENV)/bench.done: bench/requirements.txt $(VENV)/tests.done
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@

$(VENV)/interop.done: $(wildcard tests/interop/requirements*.txt) $(VENV)/tests.done
	$(VENV)/bin/pip install --quiet --no-compile $(addprefix -r ,$(filter %.txt,$^))
	@touch $@

# The library, the command, the Python package and, with the peer, ingot-llama, for the targets below.
everything: $(VENV)/tests.done
	@scripts/need-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@cmake -S . -B $(BUILD) -DINGOT_BUILD_TESTS=ON -DINGOT_PYTHON=ON \
		-DINGOT_LLAMA_CPP=$$(test -e $(LLAMA_CPP)/include/llama.h && echo $(LLAMA_CPP)) \
		-DPython_EXECUTABLE=$(abspath $(VENV))/bin/python $(CMAKE_OPTIONS) >/dev/null
	cmake --build $(BUILD) -j $(JOBS) --target ingot_shared ingot_command ingot_python

peer:
	@scripts/need-llama-cpp $(LLAMA_CPP)

test: everything
	cmake --build $(BUILD) -j $(JOBS)
	cd $(BUILD) && ctest -j $(JOBS) --output-on-failure
	$(VENV)/bin/pytest --numprocesses $(JOBS)

test-interop: peer everything $(VENV)/interop.done
	INGOT_PEER=$(LLAMA_CPP) $(VENV)/bin/pytest tests/interop

# BENCH chooses some of them, as in `make bench BENCH=quantize`.
BENCH ?= codec_table quantize budgets feedback gathering disk threads families containers layouts checkpoints python_package devices hub lora wine
bench: peer everything $(VENV)/bench.done $(VENV)/interop.done
	@scripts/need-packages time
	@set -e; for name in $(BENCH); do INGOT_PEER=$(LLAMA_CPP) $(VENV)/bin/python bench/$$name.py; done

quality: peer everything $(VENV)/bench.done $(VENV)/interop.done
	@scripts/need-packages debian-history dict-devil dict-foldoc fortunes jargon-text
	INGOT_PEER=$(LLAMA_CPP) $(VENV)/bin/python bench/quality.py

# Records what a release promises to keep, as in `make record RELEASE=1.2.0`, which must be its version.
record: peer everything
	PYTHONPATH=$(PYTHONPATH):bench:scripts $(VENV)/bin/python tests/python/released.py tests/data/released/$(RELEASE)
	BUILD=$(BUILD) .ci/abi tests/data/released/$(RELEASE)

fuzz: everything
	@scripts/need-packages $(BUILD_PACKAGES) clang libclang-rt-dev
	INGOT_BUILD=$(abspath $(BUILD)) PYTHON=$(abspath $(VENV))/bin/python tests/fuzz/run

install: configure
	cmake --build $(BUILD) -j $(JOBS) --target ingot_shared ingot_static ingot_command
	cmake --install $(BUILD) --prefix $(PREFIX)

# SYSTEMS chooses some of them, as in `make dist SYSTEMS=windows-x86_64`.
dist:
	JOBS=$(JOBS) scripts/dist $(SYSTEMS)

clean:
	rm -rf build dist
