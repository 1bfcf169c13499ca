headroom_library(data SOURCES *.cpp
  USES headroom_runtime third_party::json third_party::sentencepiece third_party::xxhash third_party::zlib)
