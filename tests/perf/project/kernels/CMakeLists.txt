add_library(mdmini_kernels STATIC sample.cu)
target_compile_options(mdmini_kernels PRIVATE -Xptxas=-v)
set(launcher sh ${PROJECT_SOURCE_DIR}/keep_ptxas_log.sh ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(mdmini_kernels PROPERTIES CUDA_COMPILER_LAUNCHER "${launcher}")
add_custom_command(TARGET mdmini_kernels POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E copy sample.cu.o.log ptxas.log)
