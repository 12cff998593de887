find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
# Where GNU's library lies beside the others, so does its header, which hides the C library's.
find_library(GNU_ICONV iconv)
if(GNU_ICONV)
  set(Iconv_IS_BUILT_IN FALSE)
endif()
find_package(Iconv REQUIRED)
find_package(indicators REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(utf8proc REQUIRED)
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
include(cmake/torch.cmake)

# A GPU host may have none of these.
find_package(CURL 7.84 QUIET)
find_package(dnnl 3 QUIET)
find_package(MPI QUIET COMPONENTS C)
find_package(Parquet QUIET) # which brings Arrow
# Only ggml's quantizers: its own CMake package would bring every back end.
find_path(GGML_INCLUDE_DIR ggml.h)
find_library(GGML_LIBRARY ggml-base)
if(GGML_LIBRARY AND GGML_INCLUDE_DIR)
  file(REAL_PATH ${GGML_LIBRARY} ggml_file)
  string(REGEX MATCH "[0-9.]*[0-9]$" GGML_VERSION ${ggml_file})
  string(REGEX REPLACE "^\\." "" GGML_VERSION "${GGML_VERSION}")
endif()
if(NOT BISTABLE_SANITIZE)
  include(cmake/cuda.cmake)
endif()

# For `bistable doctor`.
file(CONFIGURE OUTPUT generated/library_versions.h CONTENT [[
#pragma once
#include <string_view>
#include <utility>
inline constexpr std::pair<const char*, std::string_view> kLibraryVersions[] = {
    {"libtorch", "@TORCH_VERSION@"}, {"oneDNN", "@dnnl_VERSION@"}, {"Highway", "@hwy_VERSION@"},
    {"CUDA kernels", "@CMAKE_CUDA_COMPILER_VERSION@"}, {"NCCL", "@NCCL_VERSION@"}, {"MPI standard", "@MPI_C_VERSION@"},
    {"Arrow", "@Parquet_VERSION@"}, {"ggml", "@GGML_VERSION@"}, {"libcurl", "@CURL_VERSION@"}};
]] @ONLY)
