# libtorch from conda-forge or from a PyTorch wheel. Its own CMake package would demand a CUDA compiler for a CUDA build.
find_path(TORCH_INCLUDE_DIR ATen/core/Tensor.h REQUIRED)
find_library(TORCH_C10_LIBRARY c10 REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(TORCH_CUDA_LIBRARY torch_cuda)

add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE ${TORCH_INCLUDE_DIR})
target_link_libraries(torch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
# Later releases of Clang give some of libtorch's templates other names than GCC did.
target_compile_options(torch INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fclang-abi-compat=17>)
if(TORCH_CUDA_LIBRARY)
  # No symbol refers to it: it registers its kernels as it loads.
  target_link_libraries(torch INTERFACE "-Wl,--push-state,--no-as-needed,${TORCH_CUDA_LIBRARY},--pop-state")
endif()

# Reads a header's PREFIX_MAJOR and PREFIX_MINOR.
function(version_in header prefix result)
  file(STRINGS ${header} lines REGEX "^#define ${prefix}_(MAJOR|MINOR) ")
  list(TRANSFORM lines REPLACE ".* " "")
  list(JOIN lines . ${result})
  return(PROPAGATE ${result})
endfunction()
version_in(${TORCH_INCLUDE_DIR}/torch/headeronly/version.h TORCH_VERSION TORCH_VERSION)
