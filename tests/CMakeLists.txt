find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Optimizing the tests would take longer than running them.
add_compile_options(-O0)

# tests/<layer>/*.cpp make one program per layer.
foreach(layer core io text report kernels quant data model train generate eval audit pipeline)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(${layer}_tests ${sources})
  target_include_directories(${layer}_tests PRIVATE .)
  target_link_libraries(${layer}_tests PRIVATE bistable_${layer} GTest::gmock_main rapidcheck)
  add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endforeach()
