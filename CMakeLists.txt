cmake_minimum_required(VERSION 3.26)
project(bistable VERSION 0.1.0 LANGUAGES C CXX)

option(BISTABLE_TESTS "Build the tests" ON)
option(BISTABLE_WERROR "Treat warnings as errors" OFF)
option(BISTABLE_SANITIZE "With Clang, build under ASan and UBSan, for one instruction set and no GPU" OFF)
option(BISTABLE_FUZZ "Also build libFuzzer's program; needs BISTABLE_SANITIZE" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# The libraries' headers take ten seconds a file, so many files compile as one.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE library_folders)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib" ${library_folders})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake leaves an empty entry, with which the loader would take libraries from a stranger's folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# A fused multiply-add that the source did not ask for would change quantized codes.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off>"
                    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${BISTABLE_WERROR}>>:-Werror>")
add_link_options(LINKER:--as-needed)

include(cmake/dependencies.cmake)
include(cmake/assets.cmake)
if(BISTABLE_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()

# Adds folders of src/ to a library, as one unit. tools/check-layers keeps their includes in order.
function(add_layers library)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/src/ranks/module/")
  target_sources(${library} PRIVATE ${sources})
  set_target_properties(${library} PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${ARGV1})
endfunction()

# The layers that need no tensors.
add_library(bistable_base STATIC)
add_layers(bistable_base core io text report)
embed_assets(bistable_base assets recipes)
target_include_directories(bistable_base PUBLIC src include)
target_include_directories(bistable_base SYSTEM PUBLIC ${PCRE2_INCLUDE_DIR})
target_compile_definitions(bistable_base PUBLIC BISTABLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(bistable_base PUBLIC fmt::fmt spdlog::spdlog indicators::indicators OpenSSL::Crypto
                      nlohmann_json::nlohmann_json utf8proc::utf8proc Iconv::Iconv ${PCRE2_LIBRARY})

add_library(bistable_engine STATIC)
add_layers(bistable_engine kernels ranks quant data model train generate)
add_layers(bistable_engine eval audit pipeline api)
target_include_directories(bistable_engine SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(bistable_engine PUBLIC bistable_base torch hwy::hwy OpenMP::OpenMP_CXX
                      tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
# CMake finds no OpenMP library under a path with a space, but the compiler does.
target_link_options(bistable_engine INTERFACE ${OpenMP_CXX_FLAGS})

# A loop that is not vectorized, as under a sanitizer, is no fault.
target_compile_options(bistable_engine PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# The bodies keep vectors in arrays and structs, which needs a fixed width. The other sets would add only build time.
target_compile_definitions(bistable_engine PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2)")
# Highway includes each of its sources again for each instruction set.
file(GLOB highway_sources CONFIGURE_DEPENDS src/kernels/cpu/*.cpp)
list(FILTER highway_sources EXCLUDE REGEX "/(matmul|onednn)\\.cpp$")
set_source_files_properties(${highway_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(BISTABLE_SANITIZE)
  # Unoptimized like the rest, the inner loops would make the tests take minutes.
  set_source_files_properties(${highway_sources} src/kernels/gpu/host.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_OPTIONS "-O1;-fno-sanitize-address-outline-instrumentation")
endif()

function(add_optional part name)
  target_link_libraries(bistable_${part} PRIVATE ${ARGN})
  target_compile_definitions(bistable_${part} PRIVATE BISTABLE_HAS_${name}=1)
endfunction()

if(CURL_FOUND)
  add_optional(base CURL CURL::libcurl)
endif()
if(dnnl_FOUND)
  add_optional(engine ONEDNN DNNL::dnnl)
endif()
if(Parquet_FOUND)
  add_optional(engine ARROW Parquet::parquet_shared)
endif()
if(GGML_LIBRARY AND GGML_INCLUDE_DIR)
  add_optional(engine GGML ${GGML_LIBRARY})
  target_include_directories(bistable_engine SYSTEM PRIVATE ${GGML_INCLUDE_DIR})
endif()
if(CMAKE_CUDA_COMPILER)
  add_library(bistable_launch STATIC src/kernels/gpu/launch.cu)
  target_include_directories(bistable_launch PRIVATE src)
  target_link_libraries(bistable_launch PRIVATE torch)
  set_target_properties(bistable_launch PROPERTIES UNITY_BUILD OFF)
  add_optional(engine CUDA bistable_launch CUDA::cudart_static)
endif()
if(NCCL_VERSION)
  add_optional(engine NCCL ${NCCL_LIBRARY} CUDA::cudart_static)
  target_include_directories(bistable_engine SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(bistable ${cli_sources})
target_link_libraries(bistable PRIVATE bistable_engine CLI11::CLI11)
# It only parses flags, and optimizing that takes half a minute.
target_compile_options(bistable PRIVATE -Og)

if(MPI_FOUND)
  add_library(bistable_mpi MODULE src/ranks/module/mpi.cpp)
  target_include_directories(bistable_mpi PRIVATE src)
  target_link_libraries(bistable_mpi PRIVATE MPI::MPI_C fmt::fmt torch)
  set_target_properties(bistable_mpi PROPERTIES CXX_VISIBILITY_PRESET default)
  add_dependencies(bistable bistable_mpi)
endif()

include(cmake/install.cmake)

if(BISTABLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/probes)
  add_subdirectory(examples/gate EXCLUDE_FROM_ALL)
  add_executable(speed_probe EXCLUDE_FROM_ALL bench/speed_probe.cpp)
  target_link_libraries(speed_probe PRIVATE bistable_engine)
else()
  add_subdirectory(tests/probes EXCLUDE_FROM_ALL)
endif()
