// Matrix products through cuBLASLt. It is column-major, so it is asked for out' = b' a'.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>

#include "ops/cuda/device.h"
#include "ops/cuda/kernels.h"

namespace headroom::ops::cuda {
namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLASLt failed: ") + cublasLtGetStatusString(status));
  }
}

cudaDataType_t data_type(Scalar type) {
  if (type == Scalar::f32) return CUDA_R_32F;
  return type == Scalar::bf16 ? CUDA_R_16BF : CUDA_R_16F;
}

// In bytes. No kernel asks for more than 16, and telling larger ones apart would only multiply the plans.
uint32_t alignment(const void* pointer) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer) | 16;
  return address & (~address + 1);
}

cublasLtMatrixLayoutOpaque_t layout(Scalar type, int64_t rows, int64_t columns, const raw::Operand& matrix) {
  if (matrix.transposed) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t result{};
  // A single row's stride means nothing, but cuBLASLt checks it.
  check(cublasLtMatrixLayoutInit(&result, data_type(type), columns, rows, std::max(matrix.stride, columns)));
  return result;
}

// A call in cuBLASLt's terms. These are plain structs, which cost nothing to make again.
struct Problem {
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatrixLayoutOpaque_t a, b, out;

  explicit Problem(const raw::Matmul& call)
      : a(layout(call.type, call.m, call.k, call.a)),
        b(layout(call.type, call.k, call.n, call.b)),
        out(layout(call.out_type, call.m, call.n, {call.out, call.out_stride, false})) {
    check(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, call.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, call.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (call.bias == nullptr) return;
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.bias);
    set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(call.type));
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    check(
        cublasLtMatmulDescSetAttribute(&product, attribute, static_cast<const void*>(&value), sizeof(value)));
  }
};

// One GPU's handle, and the algorithm for each kind of call. The choice is cuBLASLt's heuristic and never a
// timing, so every run and rank rounds alike.
class Planner {
 public:
  Planner() { check(cublasLtCreate(&handle_)); }
  [[nodiscard]] cublasLtHandle_t handle() const { return handle_; }

  std::optional<cublasLtMatmulAlgo_t> plan(const raw::Matmul& call, Problem& problem,
                                           size_t workspace_bytes) {
    const Key key{static_cast<int64_t>(call.type),
                  static_cast<int64_t>(call.out_type),
                  call.m,
                  call.n,
                  call.k,
                  call.a.transposed ? -call.a.stride : call.a.stride,
                  call.b.transposed ? -call.b.stride : call.b.stride,
                  call.out_stride,
                  alignment(call.a.data),
                  alignment(call.b.data),
                  alignment(call.out),
                  call.bias != nullptr ? alignment(call.bias) : 0};
    const std::lock_guard lock(mutex_);
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
    if (plans_.size() >= most_plans) plans_.clear();
    return plans_[key] = search(call, problem, workspace_bytes);
  }

 private:
  using Key = std::array<int64_t, 12>;
  static constexpr size_t most_plans = 1 << 16;  // ragged batches bring new shapes without end

  std::optional<cublasLtMatmulAlgo_t> search(const raw::Matmul& call, Problem& problem,
                                             uint64_t workspace_bytes) {
    cublasLtMatmulPreferenceOpaque_t preference{};
    check(cublasLtMatmulPreferenceInit(&preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    // The parts of a split reduction are added in fp32.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, call.out_type == Scalar::f32
                                                           ? CUBLASLT_REDUCTION_SCHEME_MASK
                                                           : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(call.b.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(call.a.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(call.out));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, std::min(alignment(call.out), alignment(call.bias)));
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle_, &problem.product, &problem.b, &problem.a, &problem.out,
                                       &problem.out, &preference, 1, &best, &found);
    if (status != CUBLAS_STATUS_SUCCESS || found == 0) return std::nullopt;
    return best.algo;
  }

  cublasLtHandle_t handle_ = nullptr;  // never destroyed: at exit the driver may be gone first
  std::mutex mutex_;
  std::map<Key, std::optional<cublasLtMatmulAlgo_t>> plans_;
};

Planner& current_planner() {
  static std::mutex mutex;
  static std::map<int, Planner> planners;
  const int ordinal = current_device().ordinal;
  const std::lock_guard lock(mutex);
  return planners[ordinal];
}

// False if cuBLASLt has no kernel for the call.
bool try_product(const raw::Matmul& call, void* stream) {
  Planner& planner = current_planner();
  const Workspace space = workspace(stream);
  Problem problem(call);
  const auto algorithm = planner.plan(call, problem, space.bytes);
  if (!algorithm) return false;
  const float alpha = 1;
  const float beta = call.accumulate ? 1 : 0;
  check(cublasLtMatmul(planner.handle(), &problem.product, &alpha, call.b.data, &problem.b, call.a.data,
                       &problem.a, &beta, call.out, &problem.out, call.out, &problem.out, &*algorithm,
                       space.data, space.bytes, static_cast<cudaStream_t>(stream)));
  return true;
}

}  // namespace

void matmul(const raw::Matmul& call, void* stream) {
  if (call.m == 0 || call.n == 0) return;
  if (call.k == 0) {
    if (!call.accumulate) fill_with_bias(call, stream);
    return;
  }
  if (try_product(call, stream)) return;
  if (call.bias != nullptr) {
    fill_with_bias(call, stream);
    raw::Matmul onto_bias = call;
    onto_bias.bias = nullptr;
    onto_bias.accumulate = true;
    if (try_product(onto_bias, stream)) return;
  }
  throw std::runtime_error("cuBLASLt has no kernel on this GPU for a " + std::to_string(call.m) + " x " +
                           std::to_string(call.k) + " x " + std::to_string(call.n) +
                           " product in this precision");
}

}  // namespace headroom::ops::cuda
