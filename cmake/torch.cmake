# libtorch from conda-forge or from a PyTorch wheel. Its own CMake package would demand a CUDA compiler for a CUDA build.
find_path(TORCH_INCLUDE_DIR ATen/core/Tensor.h REQUIRED)
find_library(TORCH_C10_LIBRARY c10 REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(TORCH_CUDA_LIBRARY torch_cuda)

add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE ${TORCH_INCLUDE_DIR})
target_link_libraries(torch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
if(TORCH_CUDA_LIBRARY)
  # No symbol refers to it: it registers its kernels as it loads.
  target_link_libraries(torch INTERFACE "-Wl,--push-state,--no-as-needed,${TORCH_CUDA_LIBRARY},--pop-state")
endif()
