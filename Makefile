ENV := $(CURDIR)/.env
BUILD ?= build
export PATH := $(ENV)/bin:$(PATH)
export BISTABLE_BIN := $(BUILD)/bin

.PHONY: all configure demo test lint bench

all: configure
	cmake --build $(BUILD) --target bistable --parallel $$(nproc)

.env/installed.yml: environment.yml
	@cmp -s $< $@ && touch $@ || tools/make-env

configure: $(BUILD)/build.ninja

$(BUILD)/build.ninja: .env/installed.yml
	cmake --fresh -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DBISTABLE_WERROR=ON \
	  -DCMAKE_PREFIX_PATH="$(ENV)" -DCMAKE_C_COMPILER="$(ENV)/bin/gcc" -DCMAKE_CXX_COMPILER="$(ENV)/bin/g++" \
	  -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"

demo: all
	$(BUILD)/bin/bistable run --out runs/demo

test: configure
	cmake --build $(BUILD) --parallel $$(nproc)
	ctest --test-dir $(BUILD) --parallel $$(nproc) --output-on-failure
	pytest -q

lint: configure
	tools/lint $(BUILD)

bench: all
	python bench/training.py
