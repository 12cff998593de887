# The program, and a shared library that exports include/bistable/bistable.h alone.
add_library(bistable_library SHARED $<TARGET_OBJECTS:bistable_engine>)
add_library(bistable::bistable ALIAS bistable_library)
target_link_libraries(bistable_library PRIVATE bistable_engine)
target_include_directories(bistable_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:include>)
# The loader finds the library's own needs, where a linker with a sysroot would not.
target_link_options(bistable_library INTERFACE LINKER:--allow-shlib-undefined)
target_compile_features(bistable_library INTERFACE cxx_std_17)
set_target_properties(bistable_library PROPERTIES OUTPUT_NAME bistable EXPORT_NAME bistable
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The program looks for its module in ../lib, on systems that prefer lib64 too.
set(CMAKE_INSTALL_LIBDIR lib)
install(TARGETS bistable)
if(MPI_FOUND)
  install(TARGETS bistable_mpi DESTINATION lib)
endif()
install(TARGETS bistable_library EXPORT bistable)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT bistable NAMESPACE bistable:: FILE bistableConfig.cmake DESTINATION lib/cmake/bistable)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(bistableConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/bistableConfigVersion.cmake DESTINATION lib/cmake/bistable)
