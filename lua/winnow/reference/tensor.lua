return [==[
Inspecting and converting

x.shape: integer[]
  The size of each dimension, as a new list. It takes negative positions, and prints as [2, 3].
  > wn.zeros(2, 3).shape[-1] --> 3

x.ndim: integer
  The number of dimensions.
  > wn.zeros(2, 3).ndim --> 2

x.dtype: Dtype
  The name of the elements' type.
  > wn.zeros(1).dtype --> float32

x.device: Device
  Where the elements are.
  > wn.zeros(1).device --> cpu

size(input) -> integer[]
size(input, dim) -> integer
  The shape, or the size of one dimension.
  > wn.zeros(2, 3):size(-1) --> 3

numel(input) -> integer
  The number of elements.
  > wn.zeros(2, 3):numel() --> 6

element_size(input) -> integer
  The bytes in one element.
  > wn.zeros(1):element_size() --> 4

stride(input) -> integer[]
stride(input, dim) -> integer
  The step in elements along each dimension, or along one. Index, mask and codebook views have none.
  > wn.zeros(2, 3):stride(1) --> 3

is_contiguous(input) -> boolean
  Whether the elements lie in row-major order with no gaps.
  > wn.zeros(2, 3):t():is_contiguous() --> false

wn.is_tensor(value: any) -> boolean
  Whether a value is a tensor.
  > wn.is_tensor({1, 2}) --> false

shares_memory(input, other: Tensor) -> boolean
  Whether some element belongs to both. It is exact, so it may take as long as reading them.
  > local x = wn.arange(4)
  > x[{{1, 2}}]:shares_memory(x[{{3, 4}}]) --> false

explain(input) -> string
  A few lines on how x is addressed, what it keeps alive and what a copy would take. For an expression, its
  operands, its steps and what evaluation would hold.
  > wn.arange(9)[wn.tensor{2, 5}]:explain():match("index") --> index

to(input, target?: string|Tensor, dtype?, {device, copy: boolean}) -> Tensor
  x in another dtype, on another device, or like another tensor. It copies only if something changes, or with
  `copy`. A float saturates as an integer, and NaN gives 0.
  > wn.tensor{1.9, 300}:to("uint8") --> {1, 255} uint8[2]

clone(input) -> Tensor
  A dense, independent copy.
  > local x = wn.arange(2); x:clone():zero_()
  > x --> {1, 2} int64[2]

contiguous(input) -> Tensor
  x if it is contiguous, and otherwise a dense copy.
  > wn.zeros(2, 3):t():contiguous():is_contiguous() --> true

tolist(input) -> any
  The elements as nested Lua lists.
  > wn.tensor{{1, 2}, {3, 4}}:tolist()[2][1] --> 3

item(input) -> any
  The Lua value of a tensor with one element.
  > wn.tensor{{5}}:item() --> 5
]==]
