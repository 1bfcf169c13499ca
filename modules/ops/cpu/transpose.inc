#if HWY_TARGET != HWY_SCALAR
// A vector whose 128-bit blocks come from every fourth of `rows`.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const char* const* rows, int64_t offset) {
  constexpr int64_t blocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (blocks == 1) {
    return hn::LoadU(tag, reinterpret_cast<const float*>(*rows + offset));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, rows + 2 * blocks, offset), load_blocks(half, rows, offset));
  }
}

// `lanes` rows of four words become four rows of `lanes`.
HWY_INLINE void transpose_strip(const char* const* rows, int64_t offset, char* destination, int64_t step) {
  const FloatTag tag;
  const auto r0 = load_blocks(tag, rows, offset), r1 = load_blocks(tag, rows + 1, offset),
             r2 = load_blocks(tag, rows + 2, offset), r3 = load_blocks(tag, rows + 3, offset);
  const auto low02 = hn::InterleaveLower(tag, r0, r2), low13 = hn::InterleaveLower(tag, r1, r3);
  const auto high02 = hn::InterleaveUpper(tag, r0, r2), high13 = hn::InterleaveUpper(tag, r1, r3);
  store_words(bits_of(hn::InterleaveLower(tag, low02, low13)), destination);
  store_words(bits_of(hn::InterleaveUpper(tag, low02, low13)), destination + step);
  store_words(bits_of(hn::InterleaveLower(tag, high02, high13)), destination + 2 * step);
  store_words(bits_of(hn::InterleaveUpper(tag, high02, high13)), destination + 3 * step);
}
#endif

// Transposes `rows` x `words` words; steps count bytes. It repeats the last row up to a whole vector.
void transpose_words(const char* source, int64_t source_step, int64_t rows, int64_t words, char* destination,
                     int64_t step) {
  for (int64_t first = 0; first < rows; first += lanes, destination += lanes * word_bytes) {
    const char* from[lanes];
    for (int64_t i = 0; i < lanes; ++i) from[i] = source + std::min(first + i, rows - 1) * source_step;
    int64_t w = 0;
#if HWY_TARGET != HWY_SCALAR
    for (; w + 4 <= words; w += 4) transpose_strip(from, w * word_bytes, destination + w * step, step);
#endif
    for (; w < words; ++w) {
      for (int64_t i = 0; i < lanes; ++i)
        std::memcpy(destination + w * step + i * word_bytes, from[i] + w * word_bytes, word_bytes);
    }
  }
}
