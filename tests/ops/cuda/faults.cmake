# Shows that the tests notice an indexing fault in each kernel. All faults go into one copy of the source, which
# is compiled once; FAULT in a replacement is 1 in the test that chooses that fault, and 0 otherwise.

set(faulty_root ${CMAKE_CURRENT_BINARY_DIR}/faulty)
foreach(file ${kernel_files})
  file(READ ${kernel_folder}/${file} source_${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_folder}/${file})
endforeach()

set(fault_count 0)
function(plant name test architecture file right wrong)
  string(FIND "${source_${file}}" "${right}" found)
  if(found EQUAL -1)
    message(FATAL_ERROR "${file} no longer has '${right}'; move the fault ${name} in ${CMAKE_CURRENT_LIST_FILE}")
  endif()
  math(EXPR number "${fault_count} + 1")
  string(REPLACE FAULT "planted(${number})" wrong "${wrong}")
  string(REPLACE "${right}" "${wrong}" source "${source_${file}}")
  set(source_${file} "${source}" PARENT_SCOPE)
  set(fault_count ${number} PARENT_SCOPE)
  add_test(NAME cuda_fault_${name} COMMAND cuda_faults_test --gtest_filter=${test} --gtest_brief=1)
  set_tests_properties(cuda_fault_${name} PROPERTIES
    ENVIRONMENT "HEADROOM_PLANTED_FAULT=${number};HEADROOM_EMULATED_ARCHITECTURE=${architecture}"
    PASS_REGULAR_EXPRESSION "element [0-9]+ of [0-9]+ is|AddressSanitizer: heap-buffer-overflow")
endfunction()

plant(column_sum ColumnSum.* 80 column_sum.cu "row * call.stride" "row * (FAULT ? call.width : call.stride)")
plant(partial_sums ColumnSum.* 80 column_sum.cu "row < partial.count" "row < partial.count - FAULT")
plant(fill_with_bias Matmul.* 80 fill_with_bias.cu "column >= call.n" "column >= call.n + FAULT")
plant(bias_activation BiasActivation.Forward 80 bias_activation.cu "bias[i]" "bias[FAULT ? 0 : i]")
plant(bias_activation_backward BiasActivation.Backward 80 bias_activation.cu
      "call.gradient) + at" "call.gradient) + (FAULT ? column : at)")
plant(layer_norm AddLayerNorm.Forward 80 layer_norm.cu "key, pack_column<N>(p)" "key, pack_column<N>(FAULT ? 0 : p)")
plant(layer_norm_backward AddLayerNorm.Backward 80 layer_norm.cu
      "call.mean[row] : 0" "call.mean[FAULT ? row / 2 * 2 : row] : 0")
plant(layer_norm_race AddLayerNorm.Backward 80 layer_norm.cu "reduction_slots - slots" "FAULT ? 0 : reduction_slots - slots")
plant(cross_entropy CrossEntropy.* 80 cross_entropy.cu "classes - column" "classes - column - FAULT")
plant(cross_entropy_second_read CrossEntropy.* 75 cross_entropy.cu
      "held, stride, write_gradient" "held + FAULT * n, stride, write_gradient")
plant(embedding Embedding.Forward 80 embedding.cu "call.places[row]" "call.places[FAULT ? row / 2 : row]")
plant(embedding_backward Embedding.Backward 80 embedding.cu "start + list[" "(FAULT ? 0 : start) + list[")
plant(squared_norm SquaredNorm.* 80 optimizer.cu "at < call.count" "at < call.count - FAULT * n")
plant(adamw AdamW.* 80 optimizer.cu "at >= call.count" "at >= call.count + FAULT")
plant(packed_adamw AdamW.* 80 optimizer.cu "load<2>(call.packed.steps + 2 * block)"
      "load<2>(call.packed.steps + 2 * (FAULT ? block / 2 : block))")
plant(attention Attention.Forward 80 attention.cu "(weights, stripe, key)" "(weights, stripe + FAULT, key)")
plant(attention_turing Attention.Forward 75 tiles.cuh "a[2], a[3], b1" "a[2], a[3 - FAULT], b1")
plant(attention_race Attention.Forward 80 tiles.cuh "(row & tile_rows)" "(row & (FAULT ? 0 : tile_rows))")
plant(attention_query_gradient Attention.Backward 80 attention_backward.cu
      "share.head, key, gradients" "share.head, FAULT ? tile : key, gradients")
plant(attention_key_gradient Attention.Backward 80 attention_backward.cu
      "column < hidden" "column - FAULT < hidden")

foreach(file ${kernel_files})
  file(CONFIGURE OUTPUT ${faulty_root}/ops/cuda/${file} CONTENT "${source_${file}}" @ONLY)
endforeach()
emulated_kernels(cuda_faults_test ${faulty_root})
target_compile_options(cuda_faults_test PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/shim/planted_fault.h)

# With no fault chosen the copy passes, so each failure above is its fault's doing.
add_test(NAME cuda_fault_none COMMAND cuda_faults_test --gtest_brief=1)
