mdmini_layer_with_faulty_twin(kernels SOURCES common/launcher.cpp PUBLIC CUDA::cudart_static)

# nvcc takes longer over the standard headers than over a small kernel, so sources are compiled in groups.
set(shared cells/pair_check.cu cells/sort.cu common/probe.cu integrate/integrate.cu
           integrate/minimize.cu integrate/plan.cu)
set(tiled tiled/tiled_list.cu tiled/tiled_step.cu)
set(untiled clustered/cluster_force.cu clustered/cluster_list.cu verlet/verlet_force.cu
            verlet/verlet_list.cu)
foreach(group shared tiled untiled)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
  list(APPEND logs unity_${group}_cu.cu.o.log)
endforeach()
foreach(target mdmini_kernels mdmini_kernels_faulty)
  target_sources(${target} PRIVATE ${shared} ${tiled} ${untiled})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_AFTER_INCLUDE "#undef MDMINI_INSTANTIATE")
endforeach()

# Only ptxas knows a kernel's spills, so the executable carries its report.
target_compile_options(mdmini_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=-v>)
set(launcher sh ${PROJECT_SOURCE_DIR}/cmake/keep_ptxas_log.sh ${CMAKE_CURRENT_BINARY_DIR}
             ${CMAKE_CUDA_COMPILER_LAUNCHER})
set_target_properties(mdmini_kernels PROPERTIES CUDA_COMPILER_LAUNCHER "${launcher}")
add_custom_command(TARGET mdmini_kernels POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E cat ${logs} > ptxas.log BYPRODUCTS ptxas.log)
