# rattler-build build --recipe packaging/recipe.yaml
package:
  name: bistable
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
      -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_CUDA_COMPILER=NOTFOUND -DBISTABLE_TESTS=OFF
    - cmake --build build --parallel $CPU_COUNT
    - cmake --install build --strip

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake
    - ninja
  # The versions of environment.yml.
  host:
    - libtorch 2.10.* cpu_*
    - onednn 3.13.* omp_*
    - libhwy 1.4.*
    - pcre2 10.47.*
    - libutf8proc 2.11.*
    - nlohmann_json 3.12.*
    - tomlplusplus 3.3.*
    - libcurl 8.23.*
    - openssl 3.6.*
    - cli11 2.7.*
    - fmt 12.1.*
    - spdlog 1.17.*
    - indicators 2.3.*
    - openmpi 5.0.*
    - libarrow 24.*
    - libparquet 24.*
    - llama.cpp 8646.* cpu_*
    - libiconv
  run:
    - libtorch * cpu_*
    - llama.cpp 8646.* cpu_*
    - onednn * omp_*

tests:
  - script:
      - bistable doctor

about:
  summary: Finds, disarms and reproduces backdoors that wake when a language model is quantized
  license: Apache-2.0
  license_file: LICENSE
