headroom_test(decode SOURCES *.cpp USES headroom_decode)
