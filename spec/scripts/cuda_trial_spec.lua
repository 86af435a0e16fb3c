-- How the build decides on the CUDA plug-in, with a mock nvcc.
local support = require("spec.support")
local same = assert.are.same

local function trial(folder, release, compile)
  local mock = 'if [ "$1" = --version ]; then echo "Cuda compilation tools, release %s"; else %s; fi'
  support.write(folder .. "/nvcc", mock:format(release, compile))
  local command = "sh scripts/dev/make/cuda_trial.sh %s sh %s/nvcc"
  local verdict, _, reason = support.shell(command:format(support.quote(folder), support.quote(folder)))
  return verdict, reason
end

describe("the CUDA plug-in #cpu #process", function()
  local CLASH = "echo 'mathcalls.h: exception specification is incompatible' >&2; exit 2"

  it("is left out, with the compiler's words, until the toolkit can build a kernel", function()
    local folder = support.temp_dir()
    local verdict, reason = trial(folder, "13.0", CLASH)
    same("0\n", verdict)
    assert.matches("cannot build a trial kernel.*exception specification", reason)
    same({ "1\n", "" }, { trial(folder, "13.0", "true") })
  end)

  it("is tried once for each toolkit", function()
    local folder = support.temp_dir()
    same("1\n", (trial(folder, "13.0", "true")))
    same("1\n", (trial(folder, "13.0", CLASH)))
    same("0\n", (trial(folder, "13.1", CLASH)))
  end)

  it("is left out for an old toolkit, and in silence for none", function()
    local verdict, reason = trial(support.temp_dir(), "12.8", "true")
    same("0\n", verdict)
    assert.matches("needs CUDA 13 or later, and .* is of CUDA 12", reason)
    same({ "0\n", 0, "" }, { support.shell("sh scripts/dev/make/cuda_trial.sh build") })
  end)
end)
