return [==[
Gradients and optimisers

wn.grad(f: function) -> function
  A function that calls f and returns the gradient of its result with respect to its first argument, which is
  a float tensor or nested tables of them.
  > wn.grad(function(x) return x:square():sum() end)(wn.tensor{1.0, 2.0}) --> {2.0, 4.0} float32[2]

wn.value_and_grad(f: function) -> function
  As `grad`, but the function returns f's first result as a number, the gradient, and then f's other results.
  > (wn.value_and_grad(function(x) return x:sum() end)(wn.ones(3))) --> 3.0

wn.vjp(f: function, params: Tensor|table, arguments...: any) -> Tensor, function
  Calls f, and gives its tensor and a function from a cotangent of that shape to the gradient of `params`.
  > local y, pullback = wn.vjp(function(x) return x * 3 end, wn.ones(2))
  > pullback(wn.tensor{1.0, 0.0}) --> {3.0, 0.0} float32[2]

detach(input) -> Tensor
  A view of x that is a constant to the function being differentiated.
  > wn.grad(function(x) return (x * x:detach()):sum() end)(wn.tensor{3.0}) --> {3.0} float32[1]

wn.optim.sgd({lr: number, momentum: number, weight_decay: number}) -> table
  Gradient descent, as PyTorch has it. An optimiser has the field `lr` and the methods `step(params, grads)`,
  `state()` and `load_state(state)`.
  > local x = wn.ones(1); wn.optim.sgd{lr = 0.5}:step(x, wn.ones(1))
  > x --> {0.5000} float32[1]

wn.optim.adam({lr: number, betas: number[], eps: number, weight_decay: number}) -> table
  Adam, with PyTorch's defaults.
  > local x = wn.ones(1); wn.optim.adam{lr = 0.5, eps = 0}:step(x, wn.ones(1))
  > x --> {0.5000} float32[1]

wn.optim.adamw({lr: number, betas: number[], eps: number, weight_decay: number}) -> table
  Adam with decoupled weight decay, by default 0.01.
  > wn.optim.adamw{lr = 0.5}.lr --> 0.5

wn.optim.clip_grad_norm_(grads: Tensor|table, max_norm: number) -> number
  Scales the gradients in place so that their joint norm is at most `max_norm`, and returns the norm before.
  > wn.optim.clip_grad_norm_({wn.tensor{3.0}, wn.tensor{4.0}}, 1) --> 5.0

wn.tree.flatten(params: Tensor|table) -> table<string,Tensor>
  The tensors of nested tables by their dotted names, as in a `state_dict`.
  > wn.tree.flatten{layers = {{w = wn.arange(1)}}}["layers.1.w"] --> {1} int64[1]

wn.tree.unflatten(flat: table) -> table
  The inverse of `flatten`. A part of a name that is an integer becomes an integer key, 0 too.
  > wn.tree.unflatten{["layers.1.w"] = wn.arange(1)}.layers[1].w --> {1} int64[1]
]==]
