# The one part of the analyzer that needs CUDA. cutline loads it only for commands that use a GPU.
add_library(cutline-device MODULE backend.c)
target_include_directories(cutline-device PRIVATE ${PROJECT_SOURCE_DIR}/analyzer)
target_link_libraries(cutline-device PRIVATE stand_in_kernel CUDA::cuda_driver)
target_link_options(cutline-device PRIVATE LINKER:--exclude-libs,ALL)
# A run path would find the toolkit's stub of the driver before the real one.
set_target_properties(cutline-device PROPERTIES LINKER_LANGUAGE C CUDA_RUNTIME_LIBRARY None
                                                SKIP_BUILD_RPATH ON)
install(TARGETS cutline-device LIBRARY DESTINATION ${CUTLINE_PRIVATE_DIR})
