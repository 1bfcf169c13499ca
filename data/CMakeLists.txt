headroom_library(data SOURCES *.cpp
  USES headroom_runtime third_party::json third_party::sentencepiece third_party::xxhash third_party::yaml
       third_party::zlib)
target_link_libraries(headroom_data PRIVATE
  third_party::exif third_party::jpeg third_party::pcre2 third_party::png third_party::stb third_party::tiff
  third_party::utf8proc third_party::webp)
