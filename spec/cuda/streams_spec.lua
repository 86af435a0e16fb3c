-- A host's streams, through spec/hosts/cuda_streams.c. The simulator aborts where an order is missing.
local support = require("spec.support")

local function run(case, environment)
  return support.shell(
    ("ulimit -c 0; %s %s %s"):format(environment or "", support.quote(support.build .. "/cuda_streams"), case)
  )
end

local function output_of(case)
  local output, status, errors = run(case, "CUDASIM_TRACE=1 CUDASIM_LEAKS=1")
  assert.are.equal(0, status, output .. errors)
  return output, errors
end

-- The size of the tensors that the host has winnow make.
local LEAKED_TENSOR = "leak of 32 bytes"

describe("a host with its own streams #cuda #process", function()
  for _, case in ipairs({ "one_stream", "two_streams", "default_stream" }) do
    it("lends, selects and takes the result with no wait: " .. case, function()
      local output, trace = output_of(case)
      assert.are.equal("20 50 80\n", output)
      assert.does_not.match("sync", trace:match("^(.*)the host reads"))
      assert.does_not.match(LEAKED_TENSOR, trace)
    end)
  end

  it("is caught if it names the wrong one #needs_simulator", function()
    local _, status, errors = run("wrong_stream")
    assert.are_not.equal(0, status)
    assert.matches("an order between streams is missing", errors)
  end)

  it(
    "may switch them, and destroy each that it has replaced",
    function() assert.are.equal("20400\n", (output_of("switching"))) end
  )

  it(
    "is still waited for by wn_wrap and wn_to_dlpack",
    function() assert.are.equal("10 20 30\n", (output_of("waiting"))) end
  )

  it("may name the legacy stream, but not the per-thread one", function()
    local output, trace = output_of("special_streams")
    assert.matches("^cudaStreamPerThread cannot be used", output)
    assert.does_not.match(LEAKED_TENSOR, trace)
  end)
end)

describe("a capture in global mode #cuda #process", function()
  it(
    "goes on undisturbed while winnow works on another stream",
    function() assert.are.equal("360\n360\n", (output_of("capture_beside"))) end
  )

  for _, case in ipairs({ "capture_ours", "capture_blocking" }) do
    it("refuses work that it would take, and frees afterwards: " .. case, function()
      local output, trace = output_of(case)
      assert.matches("^CUDA cannot be used on a stream that is capturing.*\n360\n$", output)
      assert.does_not.match(LEAKED_TENSOR, trace)
    end)
  end
end)
