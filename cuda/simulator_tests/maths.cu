// Arithmetic and conversions: one function runs on the device and on the host, and the results must agree.
#include "check.cuh"

#include <cfenv>
#include <cmath>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <limits>

template <class Function, class In, class Out>
static __global__ void tabulate(const In *a, const In *b, int count, Out *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[blockIdx.y * count + i] = Function::of(blockIdx.y, a[i], b[i]);
}

// Tries every case of `Function` on every ordered pair of `values`.
template <class Function, class In, class Agree>
static void compare(const std::vector<In> &values, Agree agree) {
    using Out = decltype(Function::of(0, In(), In()));
    std::vector<In> a, b;
    for (In first : values)
        for (In second : values) a.push_back(first), b.push_back(second);
    const int count = a.size();
    Out *out = fresh<Out>(count * Function::CASES);
    tabulate<Function><<<dim3((count + 99) / 100, Function::CASES), 100>>>(upload(a), upload(b), count, out);
    auto results = download(out, count * Function::CASES);
    for (int at = 0; at < count * Function::CASES; at++) {
        int which = at / count, i = at % count;
        Out expected = Function::of(which, a[i], b[i]);
        if (agree(results[at], expected)) continue;
        std::printf("case %d of %.20Lg and %.20Lg: %.20Lg, not %.20Lg\n", which, (long double)a[i],
                    (long double)b[i], (long double)results[at], (long double)expected);
        expect(false);
    }
}

template <class T> static std::vector<T> awkward_reals() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values;
    for (T value : {T(0),
                    T(1),
                    T(0.5),
                    T(2.5),
                    T(3),
                    T(0.1),
                    T(0.999),
                    T(7.3),
                    T(80.25),
                    T(65519),
                    T(65520),
                    T(1e-3),
                    T(3e-6),
                    T(2.99e-8),
                    T(1.00390625),
                    T(123456.7),
                    T(3e9),
                    T(1e22),
                    Limits::denorm_min(),
                    Limits::max(),
                    Limits::infinity(),
                    Limits::quiet_NaN()})
        values.push_back(value), values.push_back(-value);
    return values;
}

template <class T> static bool identical(T a, T b) {
    return std::memcmp(&a, &b, sizeof a) == 0 || (a != a && b != b);
}

// CUDA documents errors of up to 4 units in the last place for these functions.
template <class T> static bool close(T a, T b) {
    T bound = 5 * std::numeric_limits<T>::epsilon() * std::fabs(b) + 2 * std::numeric_limits<T>::denorm_min();
    return identical(a, b) || (std::isfinite(b) && std::fabs(a - b) <= bound);
}

struct Library {
    static constexpr int CASES = 26;
    template <class T> static __host__ __device__ T of(int which, T a, T b) {
        switch (which) {
        case 0: return exp(a);
        case 1: return log(a);
        case 2: return sin(a);
        case 3: return cos(a);
        case 4: return tanh(a);
        case 5: return erf(a);
        case 6: return pow(a, b);
        case 7: return fmod(a, b);
        case 8: return rint(a);
        case 9: return floor(a);
        case 10: return ceil(a);
        case 11: return trunc(a);
        case 12: return round(a);
        case 13: return sqrt(a);
        case 14: return a / b;
        case 15: return 1 / a;
        case 16: return log1p(a);
        case 17: return expm1(a);
        case 18: return atan2(a, b);
        case 19: return tan(a);
        case 20: return fmin(a, b) - fabs(b);
        case 21: return fmax(a, -b);
        case 22: return copysign(a, b);
        case 23: return fma(a, b, a);
        case 24: return cbrt(a);
        default: return (a < b) + 2 * (a >= b) + 4 * (a != b) + 8 * !(a > b) + 16 * (a == b) + 32 * !(a <= b);
        }
    }
};

// On the host, the half-precision intrinsics are NVIDIA's own bit-level routines.
struct Narrowing {
    static constexpr int CASES = 16;
    static __host__ __device__ double of(int which, double a, double b) {
        float x = a, y = b;
        switch (which) {
        case 0: return __half2float(__float2half_rn(x));
        case 1: return __half2float(__float2half_rz(x));
        case 2: return __half2float(__float2half_rd(x));
        case 3: return __half2float(__float2half_ru(x));
        case 4: return __half2float(__double2half(a));
        case 5: return __bfloat162float(__float2bfloat16_rn(x));
        case 6: return __bfloat162float(__float2bfloat16_rz(x));
        case 7: return __bfloat162float(__double2bfloat16(a));
        case 8: return __high2float(__floats2half2_rn(x, y));
        case 9: return __low2float(__floats2bfloat162_rn(x, y));
        case 10: return __half2int_rz(__float2half_rn(x));
        case 11: return fabs(a) < 1e18 ? static_cast<float>(static_cast<int64_t>(a)) : x;
        case 12: return __half2float(__hadd(__float2half_rn(x), __float2half_rn(y)));
        case 13: return __half2float(__int2half_rd(fabs(a) < 1e9 ? static_cast<int>(a) : 2049));
        case 14: return __bfloat162float(__ll2bfloat16_rn(fabs(a) < 1e18 ? static_cast<int64_t>(a) : 257));
        default: return __hlt(__float2half_rn(x), __float2half_rn(y));
        }
    }
};

struct Directed {
    static constexpr int CASES = 12;
    static __host__ __device__ float of(int which, float a, float b) {
#ifdef __CUDA_ARCH__
        const double wide = a * 1.1;
        const float results[] = {__fadd_rd(a, b),         __fadd_ru(a, b),         __fadd_rz(a, b),
                                 __fmul_rd(a, b),         __fmul_ru(a, b),         __fmul_rz(a, b),
                                 __fmaf_rd(a, b, a),      __fmaf_ru(a, b, a),      __fmaf_rz(a, b, a),
                                 __double2float_rd(wide), __double2float_ru(wide), __double2float_rz(wide)};
        return results[which];
#else
        const int modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
        volatile double wide = a * 1.1;
        volatile float x = a, y = b;
        std::fesetround(modes[which % 3]);
        volatile float result = which < 3   ? x + y
                                : which < 6 ? x * y
                                : which < 9 ? fmaf(x, y, x)
                                            : float(wide);
        std::fesetround(FE_TONEAREST);
        return result;
#endif
    }
};

struct Integers {
    static constexpr int CASES = 18;
    static __host__ __device__ uint64_t of(int which, uint64_t a, uint64_t b) {
        const int64_t x = a, y = b;
        const int32_t p = a, q = b;
        const unsigned __int128 wide = (static_cast<unsigned __int128>(a) << 64 | b) * (b | 1) - a;
        switch (which) {
        case 0: return a * b + (a ^ ~b);
        case 1: return b ? a / b + a % (b | 8) : 0;
        case 2: return y > 0 ? x / y : 0;
        case 3: return q > 0 ? p % q : 0;
        case 4: return static_cast<int64_t>(p) * q;
        case 5: return static_cast<__int128>(x) * y >> 64;
        case 6: return wide >> 64;
        case 7: return wide >> (b & 127);
        case 8: return x >> (b & 63);
        case 9: return static_cast<uint32_t>(a) << (b & 31) | static_cast<uint32_t>(a) >> (-b & 31);
        case 10: return x < y ? x : y;
        case 11: return p > q ? p : q;
        case 12: return static_cast<int8_t>(a) * static_cast<int16_t>(b);
        case 13: return p / 7 + static_cast<uint32_t>(b) / 10;
        case 14: return static_cast<uint16_t>(a) % 77 + (x < 0 ? -a : a);
        case 15: return static_cast<int32_t>(static_cast<uint32_t>(a) << 5) >> 20;
        case 16: return static_cast<uint64_t>(static_cast<float>(a >> 1)) ^ static_cast<int64_t>(q * 0.5);
        default: return (a < b) + 2 * (x <= y) + 4 * (p > q && a != 0);
        }
    }
};

// The device runs an intrinsic; the host spells out its definition bit by bit.
struct Bits {
    static constexpr int CASES = 12;
    static __host__ __device__ uint32_t of(int which, uint64_t first, uint64_t second) {
        const uint32_t a = first, b = second, start = b & 31, width = b >> 5 & 15;
        uint32_t r[CASES] = {};
#ifdef __CUDA_ARCH__
        r[0] = __popcll(first), r[1] = __clz(a), r[2] = __brev(a), r[3] = __ffs(a);
        r[4] = __byte_perm(a, b, b & 0x7777), r[5] = __fns(a, 0, width + 1);
        r[6] = __dp4a(int(a), int(b), 5), r[7] = __funnelshift_r(a, b, b);
        asm("bfe.u32 %0, %1, %2, %3;" : "=r"(r[8]) : "r"(a), "r"(start), "r"(width));
        asm("bfi.b32 %0, %1, %2, %3, %4;" : "=r"(r[9]) : "r"(a), "r"(b), "r"(start), "r"(width));
        asm("bmsk.clamp.b32 %0, %1, %2;" : "=r"(r[10]) : "r"(start), "r"(width));
        asm("lop3.b32 %0, %1, %2, %3, 0xE8;" : "=r"(r[11]) : "r"(a), "r"(b), "r"(a + b));
#else
        const uint64_t both = static_cast<uint64_t>(b) << 32 | a;
        r[1] = 32, r[5] = ~0u, r[6] = 5, r[7] = both >> start;
        for (int i = 0; i < 64; i++) r[0] += first >> i & 1;
        for (uint32_t i = 0, seen = 0; i < 32; i++) {
            if (i >= start && i < start + width) r[10] |= 1u << i;
            if (!(a >> i & 1)) continue;
            r[1] = 31 - i, r[2] |= 1u << (31 - i);
            if (seen == 0) r[3] = i + 1;
            if (seen++ == width) r[5] = i;
        }
        for (int i = 0; i < 4; i++) {
            r[4] |= (both >> 8 * (b >> 4 * i & 7) & 255) << 8 * i;
            r[6] += static_cast<int8_t>(a >> 8 * i) * static_cast<int8_t>(b >> 8 * i);
        }
        r[8] = (a & r[10]) >> start, r[9] = (b & ~r[10]) | (a << start & r[10]);
        r[11] = (a & b) | ((a | b) & (a + b));
#endif
        return r[which];
    }
};

// Instructions that only intrinsics and inline assembly reach, against their definitions.
struct Rare {
    static constexpr int CASES = 12;
    static __host__ __device__ uint32_t of(int which, uint64_t first, uint64_t second) {
        const int32_t a = first, b = second;
        uint32_t r[CASES] = {};
#ifdef __CUDA_ARCH__
        asm("cvt.sat.s8.s32 %0, %1;" : "=r"(r[0]) : "r"(a));
        asm("bfind.s32 %0, %1;" : "=r"(r[1]) : "r"(a));
        asm("bfe.s32 %0, %1, 28, 8;" : "=r"(r[2]) : "r"(a));
        asm("shr.s32 %0, %1, %2;" : "=r"(r[3]) : "r"(a), "r"(b));
        asm("shl.b32 %0, %1, %2;" : "=r"(r[4]) : "r"(a), "r"(b));
        asm("prmt.b32 %0, %1, 0, 0x8880;" : "=r"(r[5]) : "r"(a));
        asm("mov.b64 {_, %0}, %1;" : "=r"(r[6]) : "l"(first));
        asm("{ .reg .pred p, q; setp.hi.u32 p|q, %1, %2; selp.u32 %0, 1, 0, q; }"
            : "=r"(r[7])
            : "r"(a), "r"(b));
        asm("{ .reg .pred p; testp.finite.f32 p, %1; selp.u32 %0, 1, 0, p; }"
            : "=r"(r[8])
            : "f"(__int_as_float(a)));
        r[9] = __funnelshift_lc(a, b, b), r[10] = __float2int_rd(a * 4.0f), r[11] = __float2uint_rn(a * 4.0f);
#else
        const uint32_t count = b;
        const double scaled = a * 4.0f;
        r[0] = a < -128 ? -128 : a > 127 ? 127 : a, r[1] = ~0u, r[2] = a >> 28;
        for (int i = 0; i < 31; i++)
            if ((a >> i & 1) != (a < 0)) r[1] = i;
        r[3] = a >> (count > 31 ? 31 : count), r[4] = count > 31 ? 0 : static_cast<uint32_t>(a) << count;
        r[5] = static_cast<int8_t>(a), r[6] = first >> 32, r[7] = static_cast<uint32_t>(a) <= count;
        r[8] = (a >> 23 & 255) != 255;
        r[9] = (second << 32 | static_cast<uint32_t>(a)) << (count > 32 ? 32 : count) >> 32;
        r[10] = static_cast<int32_t>(std::fmin(std::fmax(scaled, INT32_MIN), INT32_MAX));
        r[11] = std::fmin(std::fmax(scaled, 0), UINT32_MAX);
#endif
        return r[which];
    }
};

// The quick forms, on arguments for which CUDA bounds their absolute error.
struct Approximate {
    static constexpr int CASES = 6;
    static __host__ __device__ float of(int which, float a, float b) {
#ifdef __CUDA_ARCH__
        const float results[] = {__sinf(a), __cosf(a), __tanhf(a), __log2f(a), rsqrtf(a), __saturatef(a - b)};
#else
        const float results[] = {sinf(a),  cosf(a),      tanhf(a),
                                 log2f(a), 1 / sqrtf(a), fminf(fmaxf(a - b, 0), 1)};
#endif
        return results[which];
    }
};

static void approximate() {
    compare<Approximate>(std::vector<float>{0.5, 0.9, 1, 2},
                         [](float a, float b) { return fabs(a - b) < 1e-3; });
}

template <class Function> static void on_integers() {
    auto values = random_integers<uint64_t>(24, INT64_MIN, INT64_MAX);
    values.insert(values.end(), {0, 1, 7, 255, 1ULL << 31, 1ULL << 63, ~0ULL, 0xFFFFFFFF});
    compare<Function>(values, identical<decltype(Function::of(0, 0, 0))>);
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {{"float", [] { compare<Library>(awkward_reals<float>(), close<float>); }},
                     {"double", [] { compare<Library>(awkward_reals<double>(), close<double>); }},
                     {"narrowing", [] { compare<Narrowing>(awkward_reals<double>(), identical<double>); }},
                     {"rounding", [] { compare<Directed>(awkward_reals<float>(), identical<float>); }},
                     {"integers", on_integers<Integers>},
                     {"bits", on_integers<Bits>},
                     {"rare", on_integers<Rare>},
                     {"approximate", approximate}});
}
