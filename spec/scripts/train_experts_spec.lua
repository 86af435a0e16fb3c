-- `make check-real` compares its losses with PyTorch's.
local support = require("spec.support")

describe("train_experts.lua #cpu #process", function()
  local folder = support.temp_dir()
  local function run(text, checkpoint, ...)
    support.write(folder .. "/text", text)
    local script = "scripts/examples/train_experts.lua"
    return support.run({ script, folder .. "/text", "--checkpoint", folder .. "/" .. checkpoint, ... })
  end

  it("learns a text, and resumes to exactly where an unbroken run gets", function()
    local text = ("the naïve fox jumps. "):rep(20)
    local output, code, errors = run(text, "whole.safetensors", "--steps", "40", "--sample", "40")
    assert.are.same({ 0, "" }, { code, errors })
    assert.matches("step +40 of 40 +loss 0%.0.*#.*the naïve fox jumps", output)
    run(text, "broken.safetensors", "--steps", "15", "--sample", "0")
    run(text, "broken.safetensors", "--steps", "40", "--sample", "0", "--resume")
    assert(support.read(folder .. "/whole.safetensors") == support.read(folder .. "/broken.safetensors"))
  end)

  it(
    "prints only text, however little it has learnt",
    function()
      assert.is_not_nil(utf8.len((run(("é"):rep(20), "new.safetensors", "--steps", "1", "--sample", "50"))))
    end
  )

  it("says what is wrong with its input", function()
    assert.matches("at least 9", (select(3, run("short", "x.safetensors"))))
    assert.matches("UTF-8", (select(3, run(("a\0"):rep(20), "x.safetensors"))), 1, true)
    assert.matches("absent", (select(3, run(("a"):rep(20), "absent.safetensors", "--resume"))))
  end)
end)
