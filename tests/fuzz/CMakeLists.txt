add_library(fuzzed_parsers OBJECT parsers.cpp)
target_link_libraries(fuzzed_parsers PUBLIC headroom_settings headroom_formats headroom_report)
target_compile_definitions(fuzzed_parsers PUBLIC
  HEADROOM_FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs" HEADROOM_STORED_RUNS="${PROJECT_SOURCE_DIR}/tests/stored_runs")
headroom_test(fuzz_inputs SOURCES inputs_test.cpp USES fuzzed_parsers headroom_tasks)

# For scripts/fuzz. Naming the tasks' readers saves compiling the models and kernels with sanitizers.
set(readers tasks/nlu/labels tasks/nlu/nlu_config tasks/nlu/nlu_settings tasks/nlu/rasa_config tasks/nmt/opennmt_flags tasks/nmt/opennmt_keys
  tasks/vit/classifier_config train/flight_record train/train_settings)
list(TRANSFORM readers REPLACE ".+" ${PROJECT_SOURCE_DIR}/modules/\\0.cpp)
add_library(fuzzed_readers OBJECT EXCLUDE_FROM_ALL ${readers})
target_link_libraries(fuzzed_readers PRIVATE headroom_settings)
set_target_properties(fuzzed_readers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # or lint would check them twice
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE fuzzed_parsers fuzzed_readers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
