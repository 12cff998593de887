cmake_minimum_required(VERSION 3.26)
project(bistable VERSION 0.1.0 LANGUAGES C CXX)

option(BISTABLE_TESTS "Build the tests" ON)
option(BISTABLE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The libraries' headers take ten seconds a file, so each layer compiles as one.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# A fused multiply-add that the source did not ask for would change quantized codes.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off>"
                    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${BISTABLE_WERROR}>>:-Werror>")

include(cmake/dependencies.cmake)
include(cmake/assets.cmake)

# One static library per folder of src/, linked only to the layers below it.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  add_library(bistable_${name} STATIC ${sources})
  target_include_directories(bistable_${name} PUBLIC src)
  target_link_libraries(bistable_${name} PUBLIC ${ARGN})
endfunction()

add_layer(core fmt::fmt spdlog::spdlog indicators::indicators OpenSSL::Crypto nlohmann_json::nlohmann_json
          utf8proc::utf8proc)
add_layer(io bistable_core)
add_layer(text bistable_core ${PCRE2_LIBRARY})
target_include_directories(bistable_text SYSTEM PUBLIC ${PCRE2_INCLUDE_DIR})
add_layer(report bistable_core)
add_layer(kernels bistable_core torch hwy::hwy OpenMP::OpenMP_CXX)
add_layer(ranks bistable_kernels)
add_layer(quant bistable_kernels)
add_layer(data bistable_kernels bistable_io bistable_text)
add_layer(model bistable_quant bistable_io bistable_text)
add_layer(train bistable_model bistable_data bistable_ranks)
add_layer(generate bistable_model bistable_data bistable_ranks)
add_layer(eval bistable_generate)
add_layer(audit bistable_generate)
add_layer(pipeline bistable_train bistable_eval bistable_audit bistable_report tomlplusplus::tomlplusplus)

function(add_optional layer name)
  target_link_libraries(bistable_${layer} PRIVATE ${ARGN})
  target_compile_definitions(bistable_${layer} PRIVATE BISTABLE_HAS_${name}=1)
endfunction()

if(CURL_FOUND)
  add_optional(io CURL CURL::libcurl)
endif()
if(dnnl_FOUND)
  add_optional(kernels ONEDNN DNNL::dnnl)
endif()
if(Parquet_FOUND)
  add_optional(data ARROW Parquet::parquet_shared)
endif()
if(MPI_FOUND)
  add_optional(ranks MPI MPI::MPI_C)
endif()
if(CMAKE_CUDA_COMPILER)
  add_library(bistable_launch STATIC src/kernels/gpu/launch.cu)
  target_include_directories(bistable_launch PRIVATE src)
  target_link_libraries(bistable_launch PRIVATE torch)
  set_target_properties(bistable_launch PROPERTIES UNITY_BUILD OFF)
  add_optional(kernels CUDA bistable_launch CUDA::cudart_static)
endif()
if(NCCL_VERSION)
  add_optional(ranks NCCL ${NCCL_LIBRARY} CUDA::cudart_static)
  target_include_directories(bistable_ranks SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()
target_include_directories(bistable_kernels SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

# The bodies keep vectors in arrays and structs, which needs a fixed width. The other sets would add only build time.
target_compile_definitions(bistable_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2)")

# Highway includes each of its sources again for each instruction set.
file(GLOB highway_sources CONFIGURE_DEPENDS src/kernels/cpu/*.cpp)
list(FILTER highway_sources EXCLUDE REGEX "matmul|onednn")
set_source_files_properties(${highway_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

embed_assets(bistable_core assets recipes)
target_compile_definitions(bistable_core PUBLIC BISTABLE_VERSION="${PROJECT_VERSION}")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(bistable ${cli_sources})
target_link_libraries(bistable PRIVATE bistable_pipeline CLI11::CLI11)

if(BISTABLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/probes)
else()
  add_subdirectory(tests/probes EXCLUDE_FROM_ALL)
endif()
