#pragma once

#include "ops/kernels.h"

namespace headroom::ops::reference {

// In the type that sums are kept in.
inline Tensor widen(const Tensor& x) { return x.to(master_type(x.scalar_type())); }

// 0 or 1 / (1 - rate) for each row's key and each column, which broadcast against each other.
Tensor dropout_factors(const Dropout& dropout, const Tensor& keys, const Tensor& columns,
                       at::ScalarType type);

Attended attention(const AttentionCall& call);

Tensors likeliest(const Tensor& logits, int64_t count);

}  // namespace headroom::ops::reference
