headroom_test(data SOURCES *.cpp USES headroom_data)
