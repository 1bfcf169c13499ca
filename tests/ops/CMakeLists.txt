headroom_test(ops SOURCES *.cpp USES headroom_ops)

# The same tests on narrower instruction sets, so that every machine tests what the others run.
foreach(isa AVX2 AVX512_CORE_BF16)
  add_test(NAME ops_${isa} COMMAND ops_test --gtest_brief=1 --gtest_filter=*Fused*)
  set_tests_properties(ops_${isa} PROPERTIES ENVIRONMENT "ONEDNN_MAX_CPU_ISA=${isa};HEADROOM_TEST_DEVICE=cpu")
endforeach()
