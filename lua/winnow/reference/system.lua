return [==[
Files, pictures and the machine

wn.load(path: string, {mmap: boolean, device, names: string[], columns: table, dtype, separator: string,
    decimal: string, skip: integer, header: boolean|integer, rows: integer, encoding: string,
    missing: string[], keep_empty_rows: boolean, quotes: boolean, comments: boolean,
    read_only: boolean}) -> any, table
  Reads a tensor from .npy, a table of them from .npz, .safetensors or a sharded model's index (and the
  metadata), or a matrix and its column names from .csv, .tsv or .txt. The keywords are in docs/files.md.
  > wn.save("x.npy", wn.arange(2))
  > wn.load("x.npy") --> {1, 2} int64[2]

wn.save(path: string, value: Tensor|table, {metadata: table, compress: boolean, columns: string[],
    separator: string, decimal: string, min: number, max: number, scale: integer})
  Writes .npy, .npz, .safetensors, .csv or .tsv, or a mask or heat map as .png. A failure leaves the old file
  as it was.
  > wn.save("w.safetensors", {w = wn.arange(2)})
  > wn.load("w.safetensors").w --> {1, 2} int64[2]

show(input, {base: Tensor, min: number, max: number, width: integer, height: integer})
  Draws a mask or heat map, shrunk to fit the terminal, with a column for each position of the last dimension.
  With `base` it draws which of that tensor's elements the view x selects.
  > local x = wn.zeros(4, 6); wn.show(x[{{2, 3}, {step = 2}}], {base = x})

hist(input, {bins: integer, min: number, max: number, width: integer})
  Draws a histogram of the finite values, in 16 bins by default. Integers get bins of whole numbers.
  > wn.hist(wn.randn(1000), {bins = 8})

wn.bench(functions: table, {seconds: number, samples: integer}) -> table<string,Timing>
  Times each function of a table for about `seconds` (0.5), waiting for the device, and prints the median, the
  spread between the quartiles and the peak bytes of tensors.
  > local x = wn.ones(1000)
  > local results = wn.bench({copy = function() x:clone() end}, {samples = 3})
  > results.copy.samples --> 3

wn.help(topic?: any)
  Explains a function or a name, searches for a word, or lists all names. At the prompt it is `help` and `?`.
  > wn.help("masked_select")

x:memory(input) -> table<string,integer>
wn.memory(device?) -> Memory
  The bytes that x keeps alive, as `storage` and `index`; or those of all tensors on a device, by default the
  CPU: `live` now, at the `peak`, and `cached` for reuse.
  > wn.zeros(16):memory().storage --> 64

wn.reset_peak_memory()
  Makes the peak of `wn.memory` start again from what is live.
  > wn.reset_peak_memory()
  > wn.memory().peak >= wn.memory().live --> true

wn.set_memory_limit(bytes: integer)
  Caps the live bytes of tensors, on all devices together. A call that would pass it collects garbage, and
  then fails. 0 lifts the cap, but not one that the host has set.
  > wn.set_memory_limit(1 << 30)
  > local ok = pcall(wn.zeros, 1 << 30); wn.set_memory_limit(0)
  > ok --> false

wn.empty_cache()
  Gives the memory that is cached for reuse back to the system.
  > collectgarbage(); wn.empty_cache()
  > wn.memory().cached --> 0

wn.set_strict(strict: boolean)
  Makes errors of silent differences from PyTorch, for porting its code; docs/views.md lists them.
  > wn.set_strict(false)

wn.is_strict() -> boolean
  Whether strict mode is on.
  > wn.is_strict() --> false

wn.parse_json(text: string) -> any
  The Lua value of a JSON text. Arrays and objects become tables, and null becomes nil. If one integer is
  too large for Lua, every number becomes a float.
  > wn.parse_json('{"sizes": [2, 3]}').sizes[2] --> 3

wn.clock() -> number
  Monotonic wall time in seconds.
  > local start = wn.clock()
  > wn.clock() >= start --> true

wn.set_num_threads(count: integer)
  Sets how many threads an operation may use, as `WINNOW_NUM_THREADS` does at the start.
  > wn.set_num_threads(2)
  > wn.get_num_threads() --> 2

wn.get_num_threads() -> integer
  How many threads an operation may use.
  > wn.get_num_threads() >= 1 --> true

wn.isa() -> string
  The instruction set of the CPU kernels: "portable", "avx2" or "avx512". `WINNOW_ISA` can lower it.
  > type(wn.isa()) --> string

wn.cuda.is_available() -> boolean, string?
  Whether CUDA can be used, and if not, why.
  > local device = wn.cuda.is_available() and "cuda" or "cpu"
  > wn.ones(3, {device = device}):sum() --> 3.0

wn.cuda.synchronize()
  Waits for the device, and raises any error that it deferred. It does nothing if CUDA was never used.
  > pcall(wn.cuda.synchronize) --> true

wn.version: string
  The release, as MAJOR.MINOR.PATCH.
  > wn.version:find("^%d+%.%d+%.%d+$") ~= nil --> true
]==]
