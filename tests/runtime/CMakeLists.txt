headroom_test(runtime SOURCES *_test.cpp USES headroom_runtime stand_ins)
