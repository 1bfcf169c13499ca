headroom_test(train SOURCES *.cpp USES headroom_train headroom_models stand_ins)
