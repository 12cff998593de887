find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# tests/<layer>/*.cpp make one program per layer.
foreach(layer core io text report kernels quant data model train generate eval audit pipeline)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(${layer}_tests ${sources})
  target_include_directories(${layer}_tests PRIVATE .)
  target_link_libraries(${layer}_tests PRIVATE bistable_${layer} GTest::gmock_main rapidcheck)
  add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endforeach()

# tests/probes/<layer>_probe.cpp shows a layer's results to the Python oracles.
file(GLOB probes CONFIGURE_DEPENDS probes/*_probe.cpp)
foreach(source IN LISTS probes)
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE _probe "" layer ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bistable_${layer})
endforeach()
