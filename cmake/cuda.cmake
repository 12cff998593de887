# The GPU's kernels are built wherever nvcc works, and its transport where NCCL is too.
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  if(TORCH_CUDA_LIBRARY)
    message(WARNING "No nvcc works with this compiler, so a GPU will run the kernels' slower definitions")
  endif()
  return()
endif()

# BF16 starts with Ampere. Processors after Hopper compile its PTX as they start.
set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile for")
set(CMAKE_CUDA_STANDARD 20)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--fmad=false>"
                    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${BISTABLE_WERROR}>>:--Werror=all-warnings>")

# A PyTorch wheel brings the NCCL that it was built against.
set(nccl_homes ${TORCH_INCLUDE_DIR}/../../nvidia/nccl ${CUDAToolkit_LIBRARY_ROOT})
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_homes} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR HINTS ${nccl_homes} PATH_SUFFIXES lib lib64)
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  version_in(${NCCL_INCLUDE_DIR}/nccl.h NCCL NCCL_VERSION)
endif()
