# <layer>_probe.cpp shows a layer's results to the Python oracles.
file(GLOB probes CONFIGURE_DEPENDS *_probe.cpp)
foreach(source IN LISTS probes)
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE _probe "" layer ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bistable_${layer})
endforeach()
