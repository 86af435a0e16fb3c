return [==[
Elementwise

add[_](input, other, {alpha: Scalar}) -> Tensor
  The sum of x and `alpha` times `other`. Shapes broadcast and dtypes promote as in PyTorch.
  > wn.arange(2):add(10, {alpha = 2}) --> {21, 22} int64[2]

sub[_](input, other, {alpha: Scalar}) -> Tensor
  x less `alpha` times `other`.
  > wn.arange(2):sub(1) --> {0, 1} int64[2]

mul[_](input, other) -> Tensor
  The product, element by element.
  > wn.arange(2):mul_(3) --> {3, 6} int64[2]

div[_](input, other, {rounding_mode: string}) -> Tensor
  The quotient as floats, or rounded by "floor" or "trunc".
  > wn.arange(2):div(4) --> {0.2500, 0.5000} float32[2]

floor_divide[_](input, other) -> Tensor
  The quotient rounded down. An integer divisor of zero is an error.
  > wn.tensor{7, -7}:floor_divide(2) --> {3, -4} int64[2]

trunc_divide[_](input, other) -> Tensor
  The quotient rounded toward zero. An integer divisor of zero is an error.
  > wn.tensor{7, -7}:trunc_divide(2) --> {3, -3} int64[2]

remainder[_](input, other) -> Tensor
  What `floor_divide` leaves, with the divisor's sign.
  > wn.tensor{7, -7}:remainder(3) --> {1, 2} int64[2]

pow[_](input, exponent: Operand) -> Tensor
  Each element raised to a power.
  > wn.arange(3):pow(3) --> {1, 8, 27} int64[3]

minimum[_](input, other) -> Tensor
  The smaller of each pair. NaN wins.
  > wn.arange(3):minimum(2) --> {1, 2, 2} int64[3]

maximum[_](input, other) -> Tensor
  The larger of each pair. NaN wins.
  > wn.arange(3):maximum(2) --> {2, 2, 3} int64[3]

clamp[_](input, min?: Operand, max?: Operand) -> Tensor
  Each element held between bounds, of which one may be left out.
  > wn.arange(4):clamp(2, 3) --> {2, 2, 3, 3} int64[4]

neg[_](input) -> Tensor
  The negation.
  > wn.tensor{1, -2}:neg() --> {-1, 2} int64[2]

abs[_](input) -> Tensor
  The absolute value.
  > wn.tensor{1, -2}:abs() --> {1, 2} int64[2]

sign[_](input) -> Tensor
  -1, 0 or 1.
  > wn.tensor{5, 0, -2}:sign() --> {1, 0, -1} int64[3]

square[_](input) -> Tensor
  Each element times itself.
  > wn.tensor{3, -2}:square() --> {9, 4} int64[2]

floor[_](input) -> Tensor
  Rounds down.
  > wn.tensor{1.5, -1.5}:floor() --> {1.0, -2.0} float32[2]

ceil[_](input) -> Tensor
  Rounds up.
  > wn.tensor{1.5, -1.5}:ceil() --> {2.0, -1.0} float32[2]

round[_](input) -> Tensor
  Rounds to the nearest whole number, and halves to the even one.
  > wn.tensor{1.5, 2.5}:round() --> {2.0, 2.0} float32[2]

trunc[_](input) -> Tensor
  Rounds toward zero.
  > wn.tensor{1.5, -1.5}:trunc() --> {1.0, -1.0} float32[2]

reciprocal[_](input) -> Tensor
  One divided by each element. Integers give float32, as in every function of real numbers.
  > wn.tensor{4}:reciprocal() --> {0.2500} float32[1]

sqrt[_](input) -> Tensor
  The square root.
  > wn.tensor{9}:sqrt() --> {3.0} float32[1]

rsqrt[_](input) -> Tensor
  One divided by the square root.
  > wn.tensor{4}:rsqrt() --> {0.5000} float32[1]

exp[_](input) -> Tensor
  The exponential.
  > wn.tensor{1}:exp() --> {2.7183} float32[1]

expm1[_](input) -> Tensor
  The exponential less 1, accurate near 0.
  > wn.tensor{1}:expm1() --> {1.7183} float32[1]

log[_](input) -> Tensor
  The natural logarithm.
  > wn.tensor{2}:log() --> {0.6931} float32[1]

log1p[_](input) -> Tensor
  The natural logarithm of 1 + x, accurate near 0.
  > wn.tensor{1}:log1p() --> {0.6931} float32[1]

log2[_](input) -> Tensor
  The logarithm to base 2.
  > wn.tensor{8}:log2() --> {3.0} float32[1]

log10[_](input) -> Tensor
  The logarithm to base 10.
  > wn.tensor{2}:log10() --> {0.3010} float32[1]

sin[_](input) -> Tensor
  The sine, of radians.
  > wn.tensor{1}:sin() --> {0.8415} float32[1]

cos[_](input) -> Tensor
  The cosine, of radians.
  > wn.tensor{1}:cos() --> {0.5403} float32[1]

tan[_](input) -> Tensor
  The tangent, of radians.
  > wn.tensor{1}:tan() --> {1.5574} float32[1]

tanh[_](input) -> Tensor
  The hyperbolic tangent.
  > wn.tensor{1}:tanh() --> {0.7616} float32[1]

erf[_](input) -> Tensor
  The error function.
  > wn.tensor{1}:erf() --> {0.8427} float32[1]

sigmoid[_](input) -> Tensor
  The logistic function, 1 / (1 + exp(-x)).
  > wn.tensor{0}:sigmoid() --> {0.5000} float32[1]

gelu[_](input, {approximate: string}) -> Tensor
  The Gaussian error linear unit. `approximate` is "none", for the exact form, or "tanh".
  > wn.tensor{1.0}:gelu() --> {0.8413} float32[1]

silu[_](input) -> Tensor
  The sigmoid linear unit, x * sigmoid(x).
  > wn.tensor{1.0}:silu() --> {0.7311} float32[1]

softplus(input, beta?: number, threshold?: number) -> Tensor
  log(1 + exp(beta * x)) / beta, or x itself where beta * x exceeds `threshold`. They default to 1 and 20.
  > wn.tensor{0.0}:softplus() --> {0.6931} float32[1]

logaddexp(input, other) -> Tensor
  log(exp(x) + exp(other)), with no overflow.
  > wn.tensor{0.0}:logaddexp(0) --> {0.6931} float32[1]

relu[_](input) -> Tensor
  Negative elements become 0.
  > wn.tensor{3, -2}:relu() --> {3, 0} int64[2]

eq[_](input, other) -> Tensor
  A mask of where x equals `other`. Integers compare exactly, whatever their dtypes.
  > wn.arange(3):eq(2) --> {false, true, false} bool[3]

ne[_](input, other) -> Tensor
  A mask of where x differs from `other`.
  > wn.arange(3):ne(2) --> {true, false, true} bool[3]

lt[_](input, other) -> Tensor
  A mask of where x is less than `other`.
  > wn.arange(3):lt(2) --> {true, false, false} bool[3]

le[_](input, other) -> Tensor
  A mask of where x is at most `other`.
  > wn.arange(3):le(2) --> {true, true, false} bool[3]

gt[_](input, other) -> Tensor
  A mask of where x is greater than `other`.
  > wn.arange(3):gt(2) --> {false, false, true} bool[3]

ge[_](input, other) -> Tensor
  A mask of where x is at least `other`.
  > wn.arange(3):ge(2) --> {false, true, true} bool[3]

isnan(input) -> Tensor
  A mask of the NaNs.
  > wn.tensor{0/0, 1}:isnan() --> {true, false} bool[2]

isinf(input) -> Tensor
  A mask of the infinities.
  > wn.tensor{-1/0, 1}:isinf() --> {true, false} bool[2]

isfinite(input) -> Tensor
  A mask of what is neither infinite nor NaN.
  > wn.tensor{1/0, 1}:isfinite() --> {false, true} bool[2]

nan_to_num[_](input, nan?: number, posinf?: number, neginf?: number) -> Tensor
  Replaces NaN and the infinities, by default with 0 and the dtype's greatest and least numbers.
  > wn.tensor{0/0, 1/0}:nan_to_num({posinf = 9}) --> {0.0, 9.0} float32[2]

isclose(input, other, rtol?: number, atol?: number, equal_nan?: boolean) -> Tensor
  A mask of where x is within `atol + rtol * abs(other)` of `other`. By default `rtol` is 1e-5 and `atol`
  1e-8.
  > wn.tensor{1, 1.1}:isclose(1.000001) --> {true, false} bool[2]

logical_not[_](input) -> Tensor
  A mask of the zeros.
  > wn.tensor{0, 5}:logical_not() --> {true, false} bool[2]

logical_and[_](input, other) -> Tensor
  A mask of where both are non-zero.
  > wn.tensor{0, 5}:logical_and(2) --> {false, true} bool[2]

logical_or[_](input, other) -> Tensor
  A mask of where either is non-zero.
  > wn.tensor{0, 5}:logical_or(0) --> {false, true} bool[2]

logical_xor[_](input, other) -> Tensor
  A mask of where exactly one is non-zero.
  > wn.tensor{0, 5}:logical_xor(2) --> {true, false} bool[2]

bitwise_not[_](input) -> Tensor
  Inverts each bit of integers or bools.
  > wn.tensor{0, 5}:bitwise_not() --> {-1, -6} int64[2]

bitwise_and[_](input, other) -> Tensor
  The bits that are set in both.
  > wn.tensor{6}:bitwise_and(3) --> {2} int64[1]

bitwise_or[_](input, other) -> Tensor
  The bits that are set in either.
  > wn.tensor{6}:bitwise_or(3) --> {7} int64[1]

bitwise_xor[_](input, other) -> Tensor
  The bits that are set in exactly one.
  > wn.tensor{6}:bitwise_xor(3) --> {5} int64[1]

bitwise_left_shift[_](input, other) -> Tensor
  Shifts integers left.
  > wn.tensor{6}:bitwise_left_shift(1) --> {12} int64[1]

bitwise_right_shift[_](input, other) -> Tensor
  Shifts integers right, keeping the sign.
  > wn.tensor{6}:bitwise_right_shift(1) --> {3} int64[1]
]==]
