headroom_test(ops SOURCES *.cpp USES headroom_ops)
