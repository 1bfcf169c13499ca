// The out-of-line part of the fmt whose headers LibTorch ships, compiled once.
#include <fmt/format-inl.h>

template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::thousands_sep_impl(fmt::locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl(fmt::locale_ref) -> char;
template auto fmt::locale_ref::get<std::locale>() const -> std::locale;
