name: bistable
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=15.3
  - binutils
  - cmake=4.4
  - ninja=1.13
  # The product's libraries
  - libtorch=2.10=cpu_*
  - onednn=3.13=omp_*
  - libhwy=1.4
  - pcre2=10.47
  - libutf8proc=2.11
  - nlohmann_json=3.12
  - tomlplusplus=3.3
  - libcurl=8.23
  - openssl=3.6
  - cli11=2.7
  - fmt=12.1
  - spdlog=1.17
  - indicators=2.3
  - openmpi=5.0
  - libarrow=24
  - libparquet=24
  - llama.cpp=8646=cpu_* # for ggml; later builds need another MKL than libtorch does
  # Tests and linters
  - gtest=1.17
  - gmock=1.17
  - rapidcheck=2023.4.13
  - clang-tools=22.1
  - clang-22=22.1 # with the sanitizers and libFuzzer
  - ruff=0.16
  - mypy=1.20
  # Oracles and benchmark peers
  - python=3.14
  - pytest=9.1
  - pytest-xdist=3.8
  - pytorch-cpu=2.10
  - transformers=5.9
  - tokenizers=0.22
  - accelerate=1.13
  - scipy=1
  - pyarrow=24
  # What `transformers serve` needs
  - fastapi=0.135
  - uvicorn=0.48
  - openai=2.29
  - pip
  - pip:
      # conda-forge has only 0.49, whose double quantization crashes on processors without AVX-512.
      - bitsandbytes==0.50.2
      - lm-eval==0.4.13
      - compressed-tensors==0.21.0
      # What llama.cpp's converter needs
      - gguf==0.19.0
      - sentencepiece==0.2.3
