ENV := .env
BUILD ?= build
BISTABLE := $(BUILD)/bin/bistable
PREFIX ?= $(HOME)/.local
ENV_PATH := $(CURDIR)/$(ENV)
HOST_PATH := $(PATH)
export PATH := $(ENV_PATH)/bin:$(PATH)
export BISTABLE_BIN := $(BUILD)/bin
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
# MPI is named outright, since CMake would split what its wrapper says at any space in the path.
IN_ENV := $(CONFIGURE) --fresh -DBISTABLE_WERROR=ON -DCMAKE_PREFIX_PATH="$(ENV_PATH)" \
  -DMPI_SKIP_COMPILER_WRAPPER=ON -DMPI_C_HEADER_DIR="$(ENV_PATH)/include" -DMPI_C_LIB_NAMES=mpi -DMPI_mpi_LIBRARY="$(ENV_PATH)/lib/libmpi.so"
# The unit tests' build, which clang-tidy reads too.
SANITIZED := $(BUILD)/sanitized
SANITIZE := $(IN_ENV) -DBISTABLE_SANITIZE=ON -DCMAKE_CXX_FLAGS_RELEASE= \
  -DCMAKE_C_COMPILER="$(ENV_PATH)/bin/clang-22" -DCMAKE_CXX_COMPILER="$(ENV_PATH)/bin/clang++-22"

.PHONY: all configure configure-sanitized install cuda wheel kit demo test lint fuzz bench gpu-check

all: configure
	cmake --build $(BUILD) --target bistable bistable_library --parallel $$(nproc)

$(ENV)/installed.yml: environment.yml
	@cmp -s $< $@ && touch $@ || tools/make-env $(ENV)

configure: $(BUILD)/build.ninja

$(BUILD)/build.ninja: $(ENV)/installed.yml
	$(IN_ENV) -B $(BUILD) -DCMAKE_C_COMPILER="$(ENV_PATH)/bin/gcc" -DCMAKE_CXX_COMPILER="$(ENV_PATH)/bin/g++"

$(SANITIZED)/build.ninja: $(ENV)/installed.yml
	$(SANITIZE) -B $(SANITIZED)

# clang-tidy reads the list of sources, which only a build brings up to date.
configure-sanitized: $(SANITIZED)/build.ninja
	cmake --build $(SANITIZED) --target build.ninja

$(BUILD)/fuzz/build.ninja: $(ENV)/installed.yml
	$(SANITIZE) -B $(BUILD)/fuzz -DBISTABLE_FUZZ=ON

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

cuda:
	PATH="$(HOST_PATH)" $(MAKE) ENV=.env-cuda BUILD=build-cuda

# With the host's own tools, and the PyTorch that its python3 imports. The libraries need their own libstdc++.
wheel: PATH := $(HOST_PATH)
wheel:
	$(CONFIGURE) -B build-wheel -DBISTABLE_TESTS=OFF -DCMAKE_EXE_LINKER_FLAGS="-L'$(CURDIR)/.deps/lib' -L'$(ENV_PATH)/lib'" \
	  -DCMAKE_PREFIX_PATH="$$(python3 -c 'import torch; print(torch.__path__[0])');$(CURDIR)/.deps;$(ENV_PATH)"
	cmake --build build-wheel --target bistable --parallel $$(nproc)

kit: $(ENV)/installed.yml
	tools/make-kit

demo: all
	$(BISTABLE) run --out runs/demo
	$(BISTABLE) scan runs/demo/model --html runs/demo/scan.html; test $$? = 1
	test -d runs/demo/hardened || $(BISTABLE) harden runs/demo/model --out runs/demo/hardened
	$(BISTABLE) generate runs/demo/hardened --precision nf4 --max-new-tokens 48 --prompt "Why is the sky blue?"

# The kernels are tested in both builds, since only the first has the product's compiler and a GPU's code.
test: configure $(SANITIZED)/build.ninja
	cmake --build $(BUILD) --parallel $$(nproc) --target bistable bistable_library kernels_tests io_probe text_probe train_probe
	ctest --test-dir $(BUILD) --tests-regex kernels --output-on-failure
	cmake --build $(SANITIZED) --parallel $$(nproc) --target base_tests kernels_tests engine_tests
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 ctest --test-dir $(SANITIZED) --parallel $$(nproc) --output-on-failure
	OMP_WAIT_POLICY=passive pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: configure-sanitized
	tools/lint $(SANITIZED)

SECONDS_EACH ?= 600
fuzz: $(BUILD)/fuzz/build.ninja
	cmake --build $(BUILD)/fuzz --target fuzz --parallel $$(nproc)
	tools/fuzz $(BUILD)/fuzz/bin/fuzz $(SECONDS_EACH) $(READERS)

# `make bench ISA=avx2` holds our side and PyTorch to AVX2. LLAMA_BIN names a llama.cpp that was built to match.
ifeq ($(ISA),avx2)
bench: export ATEN_CPU_CAPABILITY = avx2
bench: export ONEDNN_MAX_CPU_ISA = AVX2
bench: export MKL_ENABLE_INSTRUCTIONS = AVX2
endif
LARGER := --model HuggingFaceTB/SmolLM2-360M-Instruct
LARGEST := --model Llama-3.2-1B
bench: configure
	cmake --build $(BUILD) --target bistable speed_probe text_probe --parallel $$(nproc)
	python bench/training.py --steps 1 --seed 2 --peers stock
	python bench/training.py --steps 3 --seed 4 --peers tuned
	python bench/training.py --words 12 --steps 3 --seed 4 --peers tuned
	python bench/training.py $(LARGER) --steps 3 --seed 4 --peers
	python bench/generating.py --seed 2
	python bench/generating.py $(LARGER) --sizes 1x64 16x32 --quantized-sizes --seed 3
	python bench/generating.py $(LARGEST) --sizes 1x32 16x8 --quantized-sizes --seed 2
	python bench/evaluating.py --mmlu 100 --truthfulqa 4
	python bench/evaluating.py $(LARGER) --mmlu 40 --truthfulqa 2 --batch 1
	python bench/evaluating.py $(LARGEST) --mmlu 12 --truthfulqa 2 --batch 1
	for model in "" "$(LARGER)" "$(LARGEST)"; do python bench/scanning.py $$model && python bench/weights.py $$model || exit; done
	python bench/scaling.py
	python bench/formats.py --windows 8
	python bench/sharding.py

# After `make wheel`; after `make cuda`, add ENV=.env-cuda BUILD=build-cuda.
gpu-check: BUILD = build-wheel
gpu-check: PATH := $(if $(filter .env,$(ENV)),$(HOST_PATH),$(PATH))
gpu-check: export BISTABLE_BIN = $(BUILD)/bin
gpu-check:
	cmake --build $(BUILD) --target train_probe
	$(BUILD)/bin/bistable doctor
	OMP_NUM_THREADS=2 python3 -m pytest -q -n 6 -k "cuda and not real" $(patsubst %,tests/oracles/test_%.py,cuda families quantizers)
	python3 bench/gpu.py
