find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Optimizing the tests would take longer than running them.
if(NOT BISTABLE_FUZZ)
  add_compile_options(-O0)
endif()

# One program from these folders of tests/.
function(add_tests name library)
  list(TRANSFORM ARGN APPEND /*_test.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE .)
  target_link_libraries(${name}_tests PRIVATE ${library} GTest::gmock_main rapidcheck)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

add_tests(base bistable_base core io text report)
add_tests(kernels bistable_engine kernels)
if(GGML_LIBRARY AND GGML_INCLUDE_DIR)
  target_include_directories(kernels_tests SYSTEM PRIVATE ${GGML_INCLUDE_DIR})
  target_link_libraries(kernels_tests PRIVATE ${GGML_LIBRARY})
else()
  set_source_files_properties(kernels/fitting_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
add_tests(engine bistable_engine quant data model train generate eval audit pipeline fuzz)

add_executable(fuzz EXCLUDE_FROM_ALL fuzz/main.cpp)
target_include_directories(fuzz PRIVATE .)
target_link_libraries(fuzz PRIVATE bistable_engine -fsanitize=fuzzer)
