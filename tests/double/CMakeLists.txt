# Stand-ins for libcuda and libcupti, and a program that runs on them; see machine.h.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(double_driver SHARED driver.c)
target_include_directories(double_driver PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(double_driver PUBLIC cupti_headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(double_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_executable(player player.c)
target_link_libraries(player PRIVATE double_driver)
target_compile_options(player PRIVATE -g -fno-optimize-sibling-calls)

foreach(major 12 13)
  add_library(double_cupti${major} SHARED cupti.c)
  target_compile_definitions(double_cupti${major} PRIVATE DOUBLE_CUDA_MAJOR=${major})
  target_link_libraries(double_cupti${major} PRIVATE double_driver)
  set_target_properties(double_cupti${major} PROPERTIES
    OUTPUT_NAME cupti SUFFIX .so.${major})
  add_dependencies(player double_cupti${major})
endforeach()
